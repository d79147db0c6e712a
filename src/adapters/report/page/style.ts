export const STYLE = `
:root {
  color-scheme: light dark;
  --background: #fff; --panel: #f3f6f9; --text: #1c2530; --text-secondary: #535f6e; --border: #d7dde4;
  --link: #0a5cad; --success: #0b6b3f; --danger: #b3261e; --highlight: #e6f4ec;
  --series-0: #737d8a; --series-1: #0b69c7; --series-2: #0c8a54; --series-3: #b96a00; --series-4: #9040c0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --background: #13171c; --panel: #1d242c; --text: #e5eaf0; --text-secondary: #a5b0bd; --border: #333d49;
    --link: #82bcff; --success: #6fdba2; --danger: #ff9a90; --highlight: #163025;
    --series-0: #8f9aa7; --series-1: #5aa9ff; --series-2: #45cf8c; --series-3: #f0ad4e; --series-4: #cf94f5;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { font: 1rem/1.55 system-ui, sans-serif; color: var(--text); background: var(--background); max-width: 64rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: anywhere; }
h1 { font-size: 1.7rem; line-height: 1.2; margin: 0 0 .5rem; }
h2 { font-size: 1.35rem; line-height: 1.25; margin: 2.5rem 0 .5rem; }
h3 { font-size: 1.1rem; margin: 2rem 0 .4rem; }
p, ul, dl { margin: .5rem 0; }
p, li { max-width: 50rem; }
a { color: var(--link); }
:focus-visible { outline: 3px solid var(--link); outline-offset: 2px; }
dfn, dt { font-style: normal; font-weight: 600; }
code, pre { font: .875rem/1.5 ui-monospace, monospace; }
small, .text-secondary { color: var(--text-secondary); }
small { display: block; font-size: .85rem; font-weight: 400; line-height: 1.35; }
.cost-decrease { color: var(--success); font-weight: 600; }
.cost-increase { color: var(--danger); font-weight: 600; }
.advice { background: var(--panel); border-left: .35rem solid var(--success); border-radius: .4rem; padding: 1rem 1.25rem; margin-top: 1.25rem; }
.advice h2 { margin-top: 0; }
.advice p:first-of-type { font-weight: 600; }
pre { background: var(--background); border: 1px solid var(--border); border-radius: .3rem; padding: .6rem .8rem; margin: .5rem 0 0; white-space: pre-wrap; }
dl { display: grid; grid-template-columns: 13rem 1fr; gap: .4rem 1rem; }
dd { margin: 0; }
table { border-collapse: collapse; width: 100%; margin: .75rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: .45rem .6rem; border-bottom: 1px solid var(--border); vertical-align: top; text-align: right; overflow-wrap: normal; }
thead th { vertical-align: bottom; border-bottom-width: 2px; }
th[scope=row], .text { text-align: left; overflow-wrap: anywhere; }
.totals th[scope=row] { width: 46%; }
.totals thead th { overflow-wrap: anywhere; }
.recommended { background: var(--highlight); }
.index th[scope=row] { font-weight: 400; width: 36%; }
.index a { scroll-margin-top: 40vh; }
th button { font: inherit; color: inherit; text-align: inherit; background: none; border: 0; padding: 0; min-height: 1.5rem; cursor: pointer; }
th button::after { content: "\\A0↕" / ""; color: var(--text-secondary); }
[aria-sort=ascending] button::after { content: "\\A0↑" / ""; }
[aria-sort=descending] button::after { content: "\\A0↓" / ""; }
label { display: block; font-weight: 600; margin-top: .75rem; }
input { display: block; font: inherit; font-weight: 400; color: inherit; background: var(--background); width: 100%; max-width: 30rem; padding: .45rem .6rem; margin-top: .2rem; border: 1px solid var(--text-secondary); border-radius: .3rem; }
.session { border-top: 3px solid var(--border); margin-top: 3rem; }
.session h2 { margin-top: 1rem; }
.session:focus { outline: 0; }
.multi-session .session:not(:target) { display: none; }
.chart { position: relative; height: 23rem; }
.breakdown tbody th { font-weight: 400; width: 50%; }
.bar { height: .5rem; min-width: 2px; background: var(--series-1); border-radius: .15rem; }
.bar.baseline { background: var(--series-0); margin-top: 2px; }
.calls { table-layout: fixed; font-size: .9rem; }
.calls thead th:nth-child(1) { width: 35%; }
.calls thead th:is(:nth-child(2), :nth-child(3)) { width: 6.4rem; }
.calls th[scope=row] { font: .82rem/1.65 ui-monospace, monospace; }
.scroll-container { max-height: 8.3em; overflow-y: auto; }
.scroll-container:has(mark) { max-height: none; }
@media (max-width: 44rem) {
  h1 { font-size: 1.4rem; }
  .advice { padding: .8rem; }
  dl { display: block; }
  dd { margin-bottom: .6rem; }
  th, td { padding: .4rem .3rem; }
  /* A row header takes its own line. Each cell below it shows its column label, so the table header can scroll away. */
  .stack, .stack :is(thead, tbody) { display: block; }
  .stack tr { display: grid; grid-template-columns: repeat(auto-fit, minmax(5.8rem, 1fr)); border-bottom: 1px solid var(--border); }
  .stack :is(th, td) { overflow-wrap: anywhere; border: 0; text-align: left; font-size: .9rem; }
  .stack.stack tr > :first-child { grid-column: 1 / -1; width: auto; }
  .stack td::before { content: attr(data-label) / ""; display: block; color: var(--text-secondary); font-size: .7rem; line-height: 1.2; overflow-wrap: anywhere; }
  .stack thead th { font-size: .75rem; }
  .totals td { display: grid; align-content: space-between; }
  .totals.totals thead { position: absolute; clip-path: inset(50%); }
  .calls thead th:nth-child(n) { width: auto; }
  .calls.calls tr { grid-template-columns: 1fr 1fr; }
  .stack th button::after { font-size: .7rem; }
}`;
