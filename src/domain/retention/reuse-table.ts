// Written by `npm run fit`. docs/ranking.md says how to read it and how it was fitted.
export const REUSE_TABLE = {
  halfLifeSteps: 50,
  sizeExponent: 0.6,
  reuseRates: {
    step: { line: 1.6 },
    reply: { excerpt: 2.2, full: 4.7 },
    read: { excerpt: 3.9, full: 3.8 },
    write: { excerpt: 6.7, full: 8.8 },
    edit: { excerpt: 3.7, full: 5.2 },
    search: { excerpt: 1.4, full: 1.7 },
    lookup: { excerpt: 1.8, full: 3 },
    command: { excerpt: 1.4, full: 2 },
    failure: { excerpt: 0.51, full: 0.88 },
    task: { excerpt: 4.1, full: 6.1 },
    other: { excerpt: 1, full: 1 },
    readFile: { full: 3.8 },
    changedFile: { full: 5.7 },
  },
};
