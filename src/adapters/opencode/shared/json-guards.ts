// Host data is validated as it is read, because its format changes between versions and other plugins modify it.
// `require*` throws an `UnsupportedFormatError` for a value of another type, and `to*` returns an empty value.
export type JsonObject = Record<string, unknown>;

export class UnsupportedFormatError extends Error {}

const EMPTY_OBJECT: JsonObject = Object.freeze({});

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function requireObject(value: unknown): JsonObject {
  if (isObject(value)) return value;
  throw new UnsupportedFormatError(`Expected an object, got ${typeof value}`);
}

export function toObject(value: unknown): JsonObject {
  return isObject(value) ? value : EMPTY_OBJECT;
}

export function requireArray(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  throw new UnsupportedFormatError(`Expected an array, got ${typeof value}`);
}

/** Elements that are not objects become empty objects. */
export function requireObjectArray(value: unknown): JsonObject[] {
  return requireArray(value).map(toObject);
}

export function toObjectArray(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.map(toObject) : [];
}

export function filterNonEmptyStrings(values: readonly unknown[]): string[] {
  return values.flatMap((value) => toNonEmptyString(value) ?? []);
}

export function requireString(value: unknown): string {
  if (typeof value === "string") return value;
  throw new UnsupportedFormatError(`Expected a string, got ${typeof value}`);
}

export function toNonEmptyString(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function toFiniteNumber(value: unknown): number | undefined {
  return typeof value === "number" && Number.isFinite(value) ? value : undefined;
}
