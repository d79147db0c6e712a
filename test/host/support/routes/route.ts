/*
 * A route is one provider's wire format. An instance serves one sandbox and records the signatures that it issued.
 *
 *   static packages                      the provider package for each major version of OpenCode
 *   static path                          the URL paths that it serves
 *   parseRequest(http)                   {model, hasTools, pieces, violations}: the last names each violated rule
 *   extractImage(value)                  the base64 data, if the JSON `value` is an image
 *   countImageTokens(size)               the provider's documented token count for an image of `size`
 *   createOverflowError(tokens, window)  the body of a 400 for an oversized prompt
 *   createError(message)                 the body of any other 400
 *   formatStream(reply, usage, prompt)   the server-sent events of `reply`
 *
 * A piece is the unit in which a prompt is measured and cached: {wire, text?, isOutput?, thoughts?}.
 * Reasoning is in `thoughts` and not in `wire`, because it is billed by its hidden length.
 */

/** Returns the text of `content`, which is a string or a list of content blocks. */
export const getContentText = (content) =>
  Array.isArray(content) ? content.map(({ text }) => text ?? "").join("\n") : (content ?? "");

export const extractBase64 = (url) => /^data:image\/\w+;base64,(.*)/.exec(url)?.[1];

export const formatDataEvent = (data) => `data: ${JSON.stringify(data)}\n\n`;
export const formatNamedEvent = (data) => `event: ${data.type}\n${formatDataEvent(data)}`;

/** Returns the keys of `rules` whose value is falsy. */
export const listViolatedRules = (rules) => Object.keys(rules).filter((name) => !rules[name]);

export const hasSameItems = (left, right) =>
  left.length === right.length &&
  left.every((item) => right.includes(item)) &&
  right.every((item) => left.includes(item));

/** Returns the items from index `start` up to the first that fails `predicate`. */
export function takeWhile(items, start, predicate) {
  let end = start;
  while (end < items.length && predicate(items[end])) end += 1;
  return items.slice(start, end);
}

/** The base class of OpenAI's two routes. */
export class OpenAiRoute {
  countImageTokens({ width, height }) {
    return Math.ceil(Math.ceil(width / 32) * Math.ceil(height / 32) * 1.2);
  }

  createOverflowError() {
    return this.createError("Maximum context length exceeded.", "context_length_exceeded");
  }

  createError(message, code = "bad_request") {
    return { error: { type: "invalid_request_error", code, message } };
  }
}
