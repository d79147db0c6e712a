const MS_BY_UNIT_PREFIX = Object.entries({ ms: 1, milli: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5, w: 6_048e5 });

/** Parses a cache `ttl` such as "30m", or an OpenCode 2 duration such as "2 hours". */
export function parseDurationMs(duration: unknown): number | undefined {
  const [, count, unit] =
    (typeof duration === "string" && /^(\d+(?:\.\d+)?)\s*([a-z]+)$/.exec(duration)) || [];
  const unitMs = MS_BY_UNIT_PREFIX.find(([prefix]) => unit?.startsWith(prefix))?.[1];
  return unitMs && unitMs * Number(count);
}
