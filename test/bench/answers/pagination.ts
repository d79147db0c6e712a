const MAX_PAGE_LENGTH = 80_000;
const MAX_LINE_LENGTH = 2_000;
/** File viewers truncate at about this line count. */
const MAX_PAGE_LINES = 2_000;

/** Splits `text` into files `name-01.txt` and so on that a viewer won't truncate. Adds only line breaks. */
export function paginateText(name, text) {
  const pages = [{ lines: [], length: 0 }];
  for (const line of text.split("\n").flatMap(splitLongLine)) {
    const { lines, length } = pages.at(-1);
    if (length + line.length + 1 > MAX_PAGE_LENGTH || lines.length === MAX_PAGE_LINES)
      pages.push({ lines: [], length: 0 });
    pages.at(-1).lines.push(line);
    pages.at(-1).length += line.length + 1;
  }
  return Object.fromEntries(
    pages.map(({ lines }, index) => [
      `${name}-${String(index + 1).padStart(2, "0")}.txt`,
      `${lines.join("\n")}\n`,
    ]),
  );
}

/** Splits after a space if possible, and never inside a surrogate pair. */
const LINE_CHUNK_PATTERN = new RegExp(
  `[^]{1,${MAX_LINE_LENGTH}}$|[^]{${MAX_LINE_LENGTH - 200},${MAX_LINE_LENGTH - 1}} |[^]{1,${MAX_LINE_LENGTH}}(?![\\udc00-\\udfff])`,
  "g",
);

const splitLongLine = (line) => (line.length > MAX_LINE_LENGTH ? line.match(LINE_CHUNK_PATTERN) : [line]);
