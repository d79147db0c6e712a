// jsonc-parser's `modify` reformats the lines around an edit and deletes the comments beside a value.
// These functions splice at the tree's offsets instead, so `removeItem` undoes `prependItem` byte for byte.
import { createScanner, type Node } from "jsonc-parser";

type Range = Pick<Node, "offset" | "length">;

export function replaceRange(text: string, { offset, length }: Range, replacement: string): string {
  return text.slice(0, offset) + replacement + text.slice(offset + length);
}

/** Inserts `item` at the start of `container`, on its own line if the opening bracket ends a line. */
export function prependItem(text: string, container: Node, item: string): string {
  const start = container.offset + 1;
  const [first] = container.children ?? [];
  // A comment after the opening bracket stays on that line.
  const [, trailingComment = "", lineBreak, indent] =
    /^([ \t]*(?:\/\/.*)?)(\r\n?|\n)[\r\n]*([ \t]*)/.exec(text.slice(start)) ?? [];
  if (!lineBreak)
    return replaceRange(text, { offset: first?.offset ?? start, length: 0 }, first ? `${item}, ` : item);
  const line = `${lineBreak}${indent}${first ? `${item},` : `  ${item}`}`;
  return replaceRange(text, { offset: start + trailingComment.length, length: 0 }, line);
}

/** Removes the array item or property `node` and one adjacent comma. Keeps all comments. */
export function removeItem(text: string, node: Node): string {
  const siblings = node.parent?.children ?? [];
  const comma =
    findTrailingComma(text, node) ?? findTrailingComma(text, siblings[siblings.indexOf(node) - 1]);
  const rest = comma === undefined ? text : replaceRange(text, { offset: comma, length: 1 }, "");
  const offset = comma !== undefined && comma < node.offset ? node.offset - 1 : node.offset;
  const [before, after] = [rest.slice(0, offset), rest.slice(offset + node.length)];
  const isLastOnLine = /^[\r\n]/.test(after);
  if (isLastOnLine) return before.replace(/(?:\r\n?|\n)[ \t]*$/, "") + after;
  return before + (comma === offset + node.length ? after.replace(/^ /, "") : after);
}

function findTrailingComma(text: string, node: Node | undefined): number | undefined {
  if (!node) return undefined;
  const scanner = createScanner(text, true);
  scanner.setPosition(node.offset + node.length);
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}
