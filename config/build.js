// Builds dist/: self-contained bundles, the public types, and the licence notices of all that is bundled.
import { execSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const shared = {
  bundle: true,
  metafile: true,
  outdir: "dist",
  logLevel: "warning",
  // The `main` of jsonc-parser is a UMD build that fails once bundled.
  mainFields: ["es2015", "module", "main"],
};

/** tsyringe needs its polyfill as it loads, and splitting keeps only the order that imports spell out. */
const polyfillFirst = {
  name: "polyfill-first",
  setup: ({ onLoad }) =>
    onLoad({ filter: /tsyringe.dist.esm2015.index\.js$/ }, ({ path }) => ({
      contents: `import "reflect-metadata/lite";\n${readFileSync(path, "utf8")}`,
    })),
};

/** As they load, these dependencies of proper-lockfile would patch `fs` and the signal handlers of the host's process. */
const withoutGlobalPatches = {
  name: "without-global-patches",
  setup: ({ onResolve, onLoad }) => {
    const stubs = { "graceful-fs": 'require("node:fs")', "signal-exit": "() => {}" };
    onResolve({ filter: /^(graceful-fs|signal-exit)$/ }, ({ path, importer }) =>
      importer.includes("proper-lockfile") ? { path, namespace: "stub" } : undefined,
    );
    onLoad({ filter: /./, namespace: "stub" }, ({ path }) => ({
      contents: `module.exports = ${stubs[path]};`,
    }));
  },
};

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copyrightnotice)/i.test(file))
    .map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  if (texts.length === 0) texts.push(`Its package names the ${license} licence and ships no text of it.`);
  return [`${name} ${version}`, ...texts].join("\n\n");
}

function bundledPackages(results) {
  const folders = results
    .flatMap(({ metafile }) => Object.values(metafile.outputs))
    .flatMap(({ inputs }) => Object.keys(inputs))
    .flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  return [...new Set(folders)].toSorted((left, right) => left.localeCompare(right));
}

rmSync("dist", { recursive: true, force: true });

const results = await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/index.ts", "src/api.ts", "src/cli.ts"],
    platform: "node",
    // The entries share the engine and its libraries.
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    plugins: [polyfillFirst, withoutGlobalPatches],
    format: "esm",
    target: "node26",
    // write-file-atomic names its temporary files after it.
    define: { __filename: "import.meta.url" },
    // Bundled CommonJS libraries require Node's own modules.
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
  }),
  // Apart from the others, so that the terminal never loads the engine.
  build({
    ...shared,
    entryPoints: ["src/tui.ts"],
    platform: "node",
    format: "esm",
    // OpenCode supplies its own copies, and only those can draw on its screen.
    external: ["solid-js", "@opentui/solid"],
  }),
  build({
    ...shared,
    entryPoints: { "report-page": "src/adapters/report/page/page-script.ts" },
    format: "iife",
    minify: true,
  }),
]);
writeFileSync(
  "dist/THIRD-PARTY-NOTICES.txt",
  `${bundledPackages(results).map(noticeOf).join("\n\n-----\n\n")}\n`,
);

execSync("tsc --noEmit false --noCheck --declaration --emitDeclarationOnly --outDir build/types", {
  stdio: "inherit",
});
for (const file of ["index.d.ts", "api.d.ts", "application/extensions.d.ts"]) {
  cpSync(`build/types/src/${file}`, `dist/${file}`);
}
