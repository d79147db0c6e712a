// Fits the reuse table to samples by maximum likelihood, with need counts as Poisson variables.
import { RATE_BASIS } from "../../../src/domain/retention/reuse-model.js";
import { REUSE_TABLE } from "../../../src/domain/retention/reuse-table.js";

const HALF_LIVES = [10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80, 100, 120, 150];
const SIZE_EXPONENTS = [0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1];
/** Each rate starts with this many needs at the mean rate, so that a rare kind gets an ordinary rate. */
const PRIOR_NEED_COUNT = 3;

/** Returns a table like `REUSE_TABLE`. Given the half-life and the size exponent, each rate has a closed form. */
export function fitTable(samples) {
  const cells = groupSamples(samples);
  const fits = HALF_LIVES.flatMap((halfLife) =>
    SIZE_EXPONENTS.map((exponent) => fitRates(cells, halfLife, exponent)),
  );
  return fits.reduce((best, fit) => (fit.logLikelihood > best.logLikelihood ? fit : best)).table;
}

/** Merges the samples of one kind and level whose sizes and ages are within about 10%. */
function groupSamples(samples) {
  const toBucket = (value) => Math.round(Math.log(value) * 10);
  const groups = Map.groupBy(samples, ({ kind, level, tokens, age }) =>
    [kind, level, toBucket(tokens), toBucket(age)].join(),
  );
  return [...groups.values()].map((group) => ({
    ...group[0],
    stepCount: sumBy(group, ({ stepCount }) => stepCount),
    needCount: sumBy(group, ({ needCount }) => needCount),
  }));
}

function fitRates(cells, halfLifeSteps, sizeExponent) {
  const getExposure = ({ tokens, age, stepCount }) =>
    ((tokens / RATE_BASIS.tokens) ** sizeExponent * 2 ** (-age / halfLifeSteps) * stepCount) /
    RATE_BASIS.stepCount;
  const getNeedCount = ({ needCount }) => needCount;
  const priorExposure = (PRIOR_NEED_COUNT * sumBy(cells, getExposure)) / sumBy(cells, getNeedCount);
  const reuseRates = structuredClone(REUSE_TABLE.reuseRates);
  let logLikelihood = 0;
  for (const [kind, rates] of Object.entries(reuseRates)) {
    for (const level of Object.keys(rates)) {
      const own = cells.filter((cell) => cell.kind === kind && cell.level === level);
      const rate = (sumBy(own, getNeedCount) + PRIOR_NEED_COUNT) / (sumBy(own, getExposure) + priorExposure);
      logLikelihood += sumBy(
        own,
        (cell) => cell.needCount * Math.log(rate * getExposure(cell)) - rate * getExposure(cell),
      );
      rates[level] = Number(rate.toPrecision(2));
    }
  }
  return { logLikelihood, table: { halfLifeSteps, sizeExponent, reuseRates } };
}

function sumBy(items, getValue): number {
  return items.reduce((total, item) => total + getValue(item), 0);
}
