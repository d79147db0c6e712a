import { cpSync, existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { buildSync } from "esbuild";
import { z } from "zod";
import { listExportFiles, readExport } from "../../../src/adapters/exports/export-files.js";
import { truncateExport, getCompactionThreshold } from "./export-truncation.js";
import { captureCompactionRequest } from "./host-compaction.js";
import { RECALL_TOOL_NAME, startPlugin } from "./plugin-host.js";
import { buildPluginRequest } from "./plugin-request.js";
import { formatTranscript, estimateTokens } from "./transcript.js";
import { selectNames, getConversationPaths, WorkDirectory } from "./work-directory.js";

export const SUMMARY_POLICY = "summary";
const FIRST_RUN = "first";

/** `offersRecall: false` denies the tool to the agent. */
const PLUGIN_POLICIES = {
  standard: { profile: "standard", offersRecall: false },
  lean: { profile: "lean", offersRecall: false },
  "lean-recall": { profile: "lean", offersRecall: true },
};

/** Truncates the exports in `sources` and writes every file that needs no model. Resumes if run again. */
export async function prepareWorkDirectory(
  path,
  sources,
  { window, outputLimit, questions, plugin },
  printLine,
) {
  const limit = { context: window, output: outputLimit };
  if (getCompactionThreshold(limit) <= 0)
    throw new Error(`--window (${window}) must exceed --output-limit (${outputLimit})`);
  const work = openOrCreateWorkDirectory(path, { limit, questions });
  const exports = (await Promise.all(sources.map(listExportFiles))).flat();
  const names = exports.map((file) => basename(file, ".json").replaceAll(/[^\w-]/g, "_"));
  const duplicateName = names.find((name, index) => names.indexOf(name) !== index);
  if (duplicateName) throw new Error(`two exports are named ${duplicateName}`);
  if (!(FIRST_RUN in work.manifest.runs)) copyBuild(work, FIRST_RUN, plugin);

  for (const [index, name] of names.entries()) {
    if (work.manifest.conversations.includes(name)) continue;
    try {
      const { peak, conversation } = truncateExport(await readExport(exports[index]), limit);
      if (!conversation) {
        printLine(
          `${name}: skipped: it peaks at ${peak} tokens and compaction starts at ${getCompactionThreshold(limit)}`,
        );
        continue;
      }
      work.write(getConversationPaths(name).conversation, conversation);
      work.write(getConversationPaths(name).hostSummary, await captureCompactionRequest(conversation));
      printLine(`${name}: cut after request ${conversation.requests.length}, at ${peak} tokens`);
    } catch (error) {
      printLine(`${name}: skipped: ${error.message}`);
      continue;
    }
    await writePolicyRequests(work, name, FIRST_RUN, Object.keys(PLUGIN_POLICIES), printLine);
    work.saveManifest({ ...work.manifest, conversations: [...work.manifest.conversations, name] });
  }
  if (work.manifest.conversations.length === 0)
    throw new Error("no conversation reaches compaction: use a smaller --window and a new work directory");
  return work;
}

/** Writes the requests of the build `plugin` as policies named `lean@RUN` and so on. Existing files are kept. */
export async function addRun(work, run, { plugin, only, policies }, printLine) {
  if (!/^[\w-]+$/.test(run)) throw new Error(`invalid run name "${run}": use only letters, digits, - and _`);
  const kinds = selectNames(Object.keys(PLUGIN_POLICIES), policies, "policy");
  const names = work.listConversations(only);
  if (run in work.manifest.runs) throw new Error(`run "${run}" already exists`);
  copyBuild(work, run, plugin);
  for (const name of names) await writePolicyRequests(work, name, run, kinds, printLine);
}

/** Returns the summary policy, followed by each policy that has a request in any conversation. */
export function listPolicies(work) {
  const possible = Object.keys(work.manifest.runs).flatMap((run) =>
    Object.keys(PLUGIN_POLICIES).map((kind) => formatPolicyName(kind, run)),
  );
  const hasRequest = (policy) =>
    work.listConversations().some((name) => work.has(getConversationPaths(name).request(policy)));
  return [SUMMARY_POLICY, ...possible.filter(hasRequest)];
}

const formatPolicyName = (kind, run) => (run === FIRST_RUN ? kind : `${kind}@${run}`);

function openOrCreateWorkDirectory(path, parameters) {
  const work = new WorkDirectory(path);
  if (!work.isPrepared) {
    if (existsSync(path) && readdirSync(path).length > 0)
      throw new Error(`${path} is not empty and is not a work directory`);
    work.saveManifest({ ...parameters, conversations: [], runs: {} });
  }
  const opened = WorkDirectory.open(path);
  const { limit, questions } = opened.manifest;
  if (!isDeepStrictEqual({ limit, questions }, parameters))
    throw new Error(`${path} was prepared with another window or number of questions`);
  return opened;
}

/** Copies the build at `entry`, so that recall uses the build that made the request even if the checkout changes. */
function copyBuild(work, run, entry) {
  if (!existsSync(entry) || !entry.endsWith(".js"))
    throw new Error(`${entry} is not a built plugin: pass the dist/index.js of a checkout`);
  const directory = work.resolvePath(`builds/${run}`);
  rmSync(directory, { recursive: true, force: true });
  cpSync(dirname(entry), `${directory}/dist`, { recursive: true });
  writeFileSync(`${directory}/package.json`, '{ "type": "module" }');
  buildSync({
    entryPoints: [fileURLToPath(new URL("recall.js", import.meta.url))],
    outfile: `${directory}/recall.js`,
    bundle: true,
    platform: "node",
    format: "esm",
  });
  const build = { source: resolve(entry), entry: `builds/${run}/dist/${basename(entry)}` };
  work.saveManifest({ ...work.manifest, runs: { ...work.manifest.runs, [run]: build } });
}

async function writePolicyRequests(work, name, run, kinds, printLine) {
  const files = getConversationPaths(name);
  const conversation = work.read(files.conversation);
  for (const kind of kinds) {
    const policy = { ...PLUGIN_POLICIES[kind], entry: work.resolvePath(work.manifest.runs[run].entry) };
    const { messages, warnings, lastTotal } = await buildPluginRequest(policy, conversation);
    const recall = policy.offersRecall && {
      policy,
      module: work.resolvePath(`builds/${run}/recall.js`),
      ...(await getRecallDefinition(policy, conversation)),
    };
    const overflows = lastTotal >= getCompactionThreshold(conversation.limit);
    work.write(files.request(formatPolicyName(kind, run)), {
      messages,
      overflows,
      ...(recall && { recall }),
    });
    printLine(
      `  ${name}, ${formatPolicyName(kind, run)}: ${estimateTokens(formatTranscript(messages))} tokens`,
    );
    if (overflows) printLine("    The host would compact under this policy too.");
    for (const warning of warnings) printLine(`    The plugin warned: ${warning}`);
  }
}

async function getRecallDefinition(policy, conversation) {
  const { description, args } = (await startPlugin(policy, conversation, [])).tool[RECALL_TOOL_NAME];
  const { properties } = z.toJSONSchema(z.object(args));
  return { description, properties };
}
