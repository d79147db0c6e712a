import type { ModelRef } from "../history/transcript.js";
import type { ModelInfo } from "../ports/model-catalog.js";

const FAMILY = /claude|gpt|gemini|deepseek|kimi|glm|grok/;
/** Marks an open-weights model that is named after a hosted one. The catalog's `family` is wrong for some of them. */
const OPEN_WEIGHTS = /distill|\boss\b|[-: ]\d{1,3}b\b/;
/** A minor version has one digit, which distinguishes it from a date. */
const VERSION_PATTERNS = new Map([
  ["claude", /(?:claude|opus|sonnet|haiku|fable|mythos)[- ](\d{1,2})(?![\dm])(?:[-.](\d)(?!\d))?/],
  ["gpt", /gpt[- ](1?\d)(?:[-.]?(\d)(?!\d))?/],
]);

/** OpenCode 2's provider that runs Claude Code. Its models are aliases, such as `opus`, for the latest versions. */
export const CLAUDE_AGENT_PROVIDER = "claude-agent";

export interface ModelIdentity {
  /** The name of a family whose provider's behaviour is documented, such as "claude". */
  readonly family: string | undefined;
  /** Infinity for an alias of the latest version, and 0 if unknown. */
  readonly version: number;
  /** The catalog's family and all names, in lower case. */
  readonly label: string;
}

/** Identifies `model` by the catalog's `family` and display name. Ids, whose spelling varies, fill in what those lack. */
export function identifyModel(
  model: ModelRef,
  { family: listedFamily, names = [] }: ModelInfo,
): ModelIdentity {
  const isClaudeAgent = model.providerId === CLAUDE_AGENT_PROVIDER;
  const label = [listedFamily, ...names.toReversed(), model.modelId].join("|").toLowerCase();
  const family = isClaudeAgent ? "claude" : FAMILY.exec(listedFamily ?? label)?.[0];
  const versionPattern = VERSION_PATTERNS.get(family ?? "");
  if (versionPattern && OPEN_WEIGHTS.test(label)) return { family: undefined, version: 0, label };
  const [, major, minor = 0] = versionPattern?.exec(label) ?? [];
  const isLatest = isClaudeAgent || label.includes("latest");
  return { family, version: major ? Number(`${major}.${minor}`) : isLatest ? Infinity : 0, label };
}
