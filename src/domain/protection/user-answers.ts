import type { ToolCall } from "../history/transcript.js";

/** A longer result is assumed to come from a service that answers questions, such as a documentation search. */
const MAX_ANSWER_TOKENS = 1_000;
const ASKING_NAME =
  /(?<![a-z])(?:ask|question|clarif|elicit|confirm|approv|feedback|human|interactive|(?:wait_for|await)_(?:reply|user)|user_(?:input|prompt|choice|re)|(?:prompt|consult)_user)/;
const ANSWER_LABEL =
  /^\W*(?:the )?(?:user|human|operator)(?:'s| has)?[ _](?:answer|repl|respon|sa|wrote|chose|select|feedback)/i;
/** Matches the end of a question in any language, but not the `?` of a URL or a pattern. */
const QUESTION_MARK = /\p{L} ?\?(?:\s|$)|[？؟]/u;
const SEARCH_ARGUMENT = /^q$|query|sql|pattern|code|content|body/i;

/** Returns true if an unknown tool's name, arguments or result suggest that `call` asked the user something. */
export function mayHoldUserAnswer({ tool, innerTools = [], input, output, outputTokens }: ToolCall): boolean {
  if (outputTokens > MAX_ANSWER_TOKENS) return false;
  const names = [tool, ...innerTools, ...Object.keys(input ?? {})].join(" ");
  return (
    ASKING_NAME.test(names.replaceAll(/(?<=[a-z])-?(?=[A-Z])|-/g, "_").toLowerCase()) ||
    ANSWER_LABEL.test(output) ||
    Object.entries(input ?? {}).some(
      ([name, value]) =>
        typeof value === "string" && !SEARCH_ARGUMENT.test(name) && QUESTION_MARK.test(value),
    )
  );
}
