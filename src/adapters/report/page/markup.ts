import { htmlEscape } from "escape-goat";
import { replaceControlCharacters } from "../../text/plain-text.js";

/** HTML that needs no escaping. */
export class Markup {
  constructor(readonly source: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

/** Template tag that escapes every value that is not `Markup`. All text must enter the page through it. */
export function markup(literals: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(literals.map((literal, index) => literal + toHtml(values[index])).join(""));
}

function toHtml(content: Content): string {
  if (content === false || content === undefined) return "";
  if (content instanceof Markup) return content.source;
  if (typeof content === "object") return content.map(toHtml).join("");
  return htmlEscape(replaceControlCharacters(String(content)));
}
