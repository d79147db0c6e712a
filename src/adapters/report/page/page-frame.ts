import { createHash } from "node:crypto";
import { Markup, markup } from "./markup.js";
import { STYLE } from "./style.js";

/** Renders a self-contained page whose Content Security Policy allows only `script` to run. */
export function renderPage(title: string, main: Markup, script: string): string {
  const scriptHash = createHash("sha256").update(script).digest("base64");
  return markup`<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title><style>${new Markup(STYLE)}</style></head>
<body>${main}<script>${new Markup(script)}</script></body></html>`.source;
}
