// Runs in the browser. It is bundled on its own and inlined in the report.
import { drawChart } from "./prompt-chart.js";

const TEXT_COLLATOR = new Intl.Collator("en", { numeric: true });

function queryAll<Found extends HTMLElement>(root: ParentNode, selector: string): Found[] {
  return [...root.querySelectorAll<Found>(selector)];
}

function setText(root: ParentNode, selector: string, text: string): void {
  root.querySelector(selector)?.replaceChildren(text);
}

/** Returns a pattern for each word of `query` that ignores letter case, Unicode form and the kind of path separator. */
function parseQuery(query: string): RegExp[] {
  const toSource = (word: string) =>
    word
      .split(/[\\/]+/)
      .map((part) => RegExp.escape(part))
      .join(String.raw`[\\/]+`);
  return (query.normalize().match(/\S+/g) ?? []).map((word) => new RegExp(toSource(word), "iu"));
}

/** Returns true if every one of `patterns` occurs in `fields`, and then highlights each occurrence. */
function searchFields(fields: readonly HTMLElement[], patterns: readonly RegExp[]): boolean {
  const getText = (field: HTMLElement) => field.textContent.normalize();
  const isMatch = patterns.every((pattern) => fields.some((field) => pattern.test(getText(field))));
  for (const field of fields) if (field.firstElementChild) field.replaceChildren(field.textContent);
  if (!isMatch || patterns.length === 0) return isMatch;
  const separator = new RegExp(`(${patterns.map(({ source }) => source).join("|")})`, "iu");
  const createMark = (textContent: string) => Object.assign(document.createElement("mark"), { textContent });
  for (const field of fields) {
    // The capturing group puts each occurrence at an odd index.
    const parts = getText(field).split(separator);
    field.replaceChildren(...parts.map((part, index) => (index % 2 === 1 ? createMark(part) : part)));
  }
  return true;
}

/** Shows the calls of `session` that match `patterns`, or all if only its name does. Returns the count of matches. */
function filterCalls(session: ParentNode, patterns: readonly RegExp[]): number {
  const rows = queryAll<HTMLTableRowElement>(session, ".calls tbody tr");
  const matches = new Set(rows.filter((row) => searchFields(queryAll(row, ".searchable"), patterns)));
  const isNameMatch = searchFields(queryAll(session, ":scope > :is(h2, p) > .searchable"), patterns);
  const showsAll = isNameMatch && matches.size === 0;
  for (const row of rows) row.hidden = !showsAll && !matches.has(row);
  const status = showsAll ? "The session's name matches." : `${matches.size} of ${rows.length} calls match.`;
  setText(session, "[role=status]", patterns.length > 0 ? status : "");
  return matches.size;
}

/** Shows only the sessions whose name or one of whose calls matches `patterns`. */
function filterSessions(index: ParentNode, patterns: readonly RegExp[]): void {
  const rows = queryAll<HTMLTableRowElement>(index, "tbody tr");
  const isSearch = patterns.length > 0;
  for (const row of rows) {
    const session = document.querySelector(row.querySelector("a")?.hash ?? "");
    const matchCount = session ? filterCalls(session, patterns) : 0;
    row.hidden = !searchFields(queryAll(row, ".searchable"), patterns) && matchCount === 0;
    setText(row, ".matches", isSearch && matchCount > 0 ? `Matching calls: ${matchCount}` : "");
  }
  const visibleCount = rows.filter(({ hidden }) => !hidden).length;
  setText(index, "[role=status]", isSearch ? `${visibleCount} of ${rows.length} sessions match.` : "");
}

function applySearch(input: HTMLInputElement): void {
  const filter = input.closest(".session") ? filterCalls : filterSessions;
  filter(input.closest("section") ?? document, parseQuery(input.value));
}

function sortByColumn(heading: HTMLTableCellElement): void {
  const table = heading.closest("table");
  const body = table?.tBodies[0];
  if (!table || !body) return;
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of queryAll(table, "[aria-sort]")) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";

  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: Number(cell?.dataset.sortKey ?? 0), text: cell?.textContent ?? "" };
  });
  keyed.sort(
    (left, right) => direction * (left.key - right.key || TEXT_COLLATOR.compare(left.text, right.text)),
  );
  for (const { row } of keyed) body.append(row);
}

function drawVisibleCharts(): void {
  for (const canvas of queryAll<HTMLCanvasElement>(document, "canvas"))
    if (canvas.offsetParent) drawChart(canvas);
}

const inputs = queryAll<HTMLInputElement>(document, "input");
for (const input of inputs) {
  input.addEventListener("input", () => {
    // Copy the index's query to each session's search field.
    if (!input.closest(".session"))
      for (const other of inputs) if (other !== input) other.value = input.value;
    applySearch(input);
  });
}
// On back navigation the browser restores the search fields without firing an input event.
addEventListener("pageshow", () =>
  setTimeout(() => {
    if (inputs.some(({ value }) => value)) inputs.forEach(applySearch);
  }),
);
for (const heading of queryAll<HTMLTableCellElement>(document, "th:has(button)"))
  heading.addEventListener("click", () => sortByColumn(heading));
addEventListener("hashchange", ({ oldURL }) => {
  drawVisibleCharts();
  // Move the focus to the session that opened, or to the index link of the one that closed.
  const indexLink = document.getElementById(`to-${new URL(oldURL).hash.slice(1)}`);
  (document.querySelector<HTMLElement>(".session:target") ?? indexLink)?.focus();
});
addEventListener("load", drawVisibleCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawVisibleCharts);
