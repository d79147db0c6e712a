/** A plain-text search that ignores letter case, Unicode form, line endings and path separators. */
export class TextQuery {
  private readonly normalizedPhrases: readonly string[];
  /** The non-blank lines of the phrases, for matching one line at a time. */
  private readonly lineFragments: readonly string[];
  private readonly isMultiline: boolean;

  /** A text matches if it contains all of `phrases`. */
  constructor(phrases: readonly string[]) {
    this.isMultiline = phrases.some((phrase) => /[\r\n]/.test(phrase));
    this.normalizedPhrases = phrases.map((phrase) => this.normalize(phrase));
    this.lineFragments = this.normalizedPhrases.flatMap((phrase) => phrase.match(/\S(?:.*\S)?/g) ?? []);
  }

  matches(text: string): boolean {
    const normalized = this.normalize(text);
    return this.normalizedPhrases.every((phrase) => normalized.includes(phrase));
  }

  countMatchedCharacters(line: string): number {
    const normalized = this.normalize(line);
    return this.lineFragments.filter((fragment) => normalized.includes(fragment)).join("").length;
  }

  /** Returns the column of `line` at which a match starts, or 0 if there is none. */
  findMatchColumn(line: string): number {
    const normalized = this.normalize(line);
    const match = this.lineFragments.find((fragment) => normalized.includes(fragment)) ?? "";
    return this.toOriginalColumn(line, normalized.indexOf(match));
  }

  /** Maps `normalizedColumn` back to a column of `line` by binary search. */
  private toOriginalColumn(line: string, normalizedColumn: number): number {
    if (line.length <= 1) return 0;
    const half = line.slice(0, line.length >> 1);
    const rest = normalizedColumn - this.normalize(half).length;
    return rest < 0
      ? this.toOriginalColumn(half, normalizedColumn)
      : half.length + this.toOriginalColumn(line.slice(half.length), rest);
  }

  private normalize(text: string): string {
    const normalized = text
      .normalize("NFKD")
      // Upper case comes last, because the lower case of a Greek sigma depends on its position in the word.
      .toLowerCase()
      .toUpperCase()
      // The decomposed form of a Turkish İ.
      .replaceAll("I\u0307", "I")
      .replaceAll("\\", "/")
      .replaceAll(/\r\n?/g, "\n");
    // A read prefixes each line with its number, which a query that quotes the file lacks.
    return this.isMultiline ? normalized.replaceAll(/\n\d+: /g, "\n") : normalized;
  }
}
