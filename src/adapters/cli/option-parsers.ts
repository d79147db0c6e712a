import { InvalidArgumentError, Option } from "commander";

/** Far above any real price in any currency, and low enough that no sum overflows. */
const MAX_PRICE = 1e12;

/** Wraps `parse` so that a second, different value is an error instead of silently replacing the first. */
function acceptOnce<Value>(parse: (value: string) => Value) {
  return (value: string, previous?: Value): Value => {
    const parsed = parse(value);
    if (previous === undefined || previous === parsed) return parsed;
    throw new InvalidArgumentError("This option takes one value, and another was already given.");
  };
}

export const parseTokenCount = acceptOnce((value) => {
  const tokens = Number(value.replace(/k$/i, "e3").replace(/m$/i, "e6"));
  // "200.000" is rejected, because its value depends on the locale.
  if (Number.isSafeInteger(tokens) && tokens > 0 && !/\.\d*$/.test(value)) return tokens;
  throw new InvalidArgumentError("Expected a positive integer, such as 200000, 200k or 1m.");
});

export const parseWindowSize = acceptOnce((value) => (value === "auto" ? value : parseTokenCount(value)));

export const parseSessionCount = acceptOnce((value) => {
  if (/^\d+$/.test(value) && Number(value) >= 1 && Number(value) <= 1_000) return Number(value);
  throw new InvalidArgumentError("Expected an integer from 1 to 1000.");
});

export const parsePrice = acceptOnce((value) => {
  if (value.trim() !== "" && Number(value) >= 0 && Number(value) <= MAX_PRICE) return Number(value);
  throw new InvalidArgumentError("Expected a number from 0 to 1e12, such as 1.25.");
});

const UNIT_MS: Readonly<Record<string, number>> = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** Returns the time that is a duration ago, or the start of a local date, in milliseconds since the epoch. */
export const parseStartTime = acceptOnce((value) => {
  const [, count, unit = ""] = /^(\d{1,5})([mhdw])$/.exec(value) ?? [];
  if (count) return Math.floor(performance.timeOrigin) - Number(count) * (UNIT_MS[unit] ?? 0);
  const date = new Date(`${value}T00:00`);
  // `Date` turns February 30 into a day in March.
  if (/^\d{4}-\d\d-\d\d$/.test(value) && date.getDate() === Number(value.slice(-2))) return date.getTime();
  throw new InvalidArgumentError(
    "Expected a duration, such as 12h, 7d or 4w, or a date, such as 2027-01-31.",
  );
});

export const parseFileName = acceptOnce((value) => {
  // A leading dash means that the name was omitted and `value` is the next option.
  if (value !== "" && !value.startsWith("-")) return value;
  throw new InvalidArgumentError("Expected a file name. Put ./ before one that starts with a dash.");
});

export const parseOutputName = acceptOnce((value) => (value === "-" ? value : parseFileName(value)));

export function collectFileNames(value: string, previous: string[] = []): string[] {
  return [...new Set([...previous, parseFileName(value)])];
}

export function createChoiceOption(flags: string, description: string, choices: readonly string[]): Option {
  const option = new Option(flags, description).choices(choices);
  const { parseArg: parseChoice } = option;
  return option.argParser(acceptOnce((value) => parseChoice?.(value, value)));
}
