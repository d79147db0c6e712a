// Regenerates the files that derive from the setting declarations. With --check, only lists the stale ones.
import { readFileSync, writeFileSync } from "node:fs";
import { format, resolveConfig } from "prettier";
import { isOverridable, OVERRIDE_DESCRIPTIONS } from "../build/src/domain/settings/settings-override.js";
import { MAX_GLOB_LENGTH } from "../build/src/domain/settings/setting-declaration.js";
import { SETTING_DECLARATIONS, PROFILE_DEFAULTS } from "../build/src/domain/settings/settings.js";

const SECTION_DESCRIPTIONS = { dtc: "What folds, and when.", tool: "The model's tools." };

const declarations = Object.entries(SETTING_DECLARATIONS);

/** Converts `entries` with dotted keys to the nested form of `dcp.jsonc`. */
function nestSettings(entries, mapSetting, mapSection = (inner) => inner) {
  const tree = {};
  for (const [key, declaration] of entries) {
    const [outer, inner] = key.split(".");
    const value = mapSetting(declaration, key);
    tree[outer] = inner ? { ...tree[outer], [inner]: value } : value;
  }
  for (const name of Object.keys(SECTION_DESCRIPTIONS))
    tree[name] &&= mapSection(tree[name], SECTION_DESCRIPTIONS[name]);
  return tree;
}

const createObjectSchema = (properties, description) => ({
  type: "object",
  description,
  additionalProperties: false,
  properties,
});

const createValueSchema = ({ rule, nullable, default: defaultValue, description }) => ({
  ...rule,
  type: nullable ? [rule.type, "null"] : rule.type,
  default: defaultValue,
  description: description.replaceAll("`", ""),
});

const overrides = Object.entries(OVERRIDE_DESCRIPTIONS);

const createOverrideSchema = (scope, description) => ({
  type: "object",
  default: {},
  description: description.replaceAll("`", ""),
  propertyNames: { pattern: "\\S", maxLength: MAX_GLOB_LENGTH },
  additionalProperties: createObjectSchema(
    nestSettings(
      declarations.filter(([key]) => isOverridable(key)),
      (_declaration, key) => ({ $ref: `#/properties/${key.replace(".", "/properties/")}` }),
      createObjectSchema,
    ),
    `The settings for the ${scope} that match.`,
  ),
});

const schema = {
  $schema: "http://json-schema.org/draft-07/schema#",
  title: "opencode-dcp settings",
  ...createObjectSchema(
    {
      $schema: { type: "string", description: "Where an editor finds this schema." },
      ...nestSettings(declarations, createValueSchema, createObjectSchema),
      ...Object.fromEntries(overrides.map(([scope, text]) => [scope, createOverrideSchema(scope, text)])),
    },
    "The contents of dcp.jsonc or dcp.json.",
  ),
};

const defaults = {
  ...nestSettings(declarations, (declaration) => declaration.default),
  ...Object.fromEntries(overrides.map(([scope]) => [scope, {}])),
};

function formatDefaultCell(key, declaration) {
  const others = Object.entries(PROFILE_DEFAULTS)
    .filter(([, values]) => key in values)
    .map(([profile, values]) => `${profile}: \`${JSON.stringify(values[key])}\``);
  return [`\`${JSON.stringify(declaration.default)}\``, ...others].join("; ");
}

function formatValidCell({ rule, nullable, expected }) {
  if (rule.type === "integer") return `an integer, ${rule.minimum} or more${nullable ? ", or null" : ""}`;
  return rule.type === "array" ? "a list of names or globs" : expected;
}

const table = [
  ["Key", "Default", "Valid", "Meaning"],
  ["-", "-", "-", "-"],
  ...declarations.map(([key, declaration]) => [
    `\`${key}\``,
    formatDefaultCell(key, declaration),
    formatValidCell(declaration),
    declaration.description,
  ]),
  ...overrides.map(([scope, description]) => [`\`${scope}\``, "`{}`", "an object", description]),
]
  .map((cells) => `| ${cells.join(" | ")} |\n`)
  .join("");

const formatJson = (value) => `${JSON.stringify(value, null, 2)}\n`;

const README_EXAMPLE = /(?<=```jsonc\n\/\/ dcp\.jsonc.*\n)[^`]+/;

/** Each file, a pattern for its generated part, and the expected text of that part. */
const GENERATED_PARTS = [
  ["dcp.schema.json", /[^]+/, formatJson(schema)],
  ["config/dcp.jsonc", /^\{[^]+/m, formatJson(defaults)],
  ["README.md", README_EXAMPLE, formatJson(defaults)],
  ["README.zh-CN.md", README_EXAMPLE, formatJson(defaults)],
  ["docs/configuration.md", /^\| Key +\| Default .*\n(?:\|.*\n)+/m, table],
];

for (const [file, pattern, part] of GENERATED_PARTS) {
  const text = readFileSync(file, "utf8");
  if (!pattern.test(text)) throw new Error(`${file} has no generated section: nothing matches ${pattern}`);
  const options = { ...(await resolveConfig(file)), filepath: file };
  const updatedText = await format(
    text.replace(pattern, () => part),
    options,
  );
  if (updatedText === text) continue;
  if (process.argv.includes("--check")) {
    console.log(`${file} is stale; run "npm run settings".`);
    process.exitCode = 1;
  } else writeFileSync(file, updatedText);
}
