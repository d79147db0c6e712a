/** A setting's valid values, as JSON Schema keywords. */
export type ValueRule =
  | { readonly type: "boolean" }
  | { readonly type: "integer"; readonly minimum: number; readonly maximum: number }
  | { readonly type: "number"; readonly exclusiveMinimum: 0; readonly maximum: number }
  | { readonly type: "string"; readonly enum: readonly string[] }
  | { readonly type: "array"; readonly items: typeof NON_BLANK_STRING & { readonly maxLength?: number } };

export interface SettingDeclaration<Value> {
  readonly default: Value;
  readonly rule: ValueRule;
  /** Whether `null` is valid too. */
  readonly nullable?: true;
  /** Completes the error message "must be ...". */
  readonly expected: string;
  readonly description: string;
}

const NON_BLANK_STRING = { type: "string", pattern: "\\S" } as const;
/** picomatch throws on a very long pattern. */
export const MAX_GLOB_LENGTH = 256;

export function declareBoolean(defaultValue: boolean, description: string): SettingDeclaration<boolean> {
  return { default: defaultValue, rule: { type: "boolean" }, expected: "true or false", description };
}

export function declareInteger(
  defaultValue: number,
  minimum: number,
  description: string,
): SettingDeclaration<number> {
  const maximum = Number.MAX_SAFE_INTEGER;
  const expected = `an integer from ${minimum} to ${maximum}`;
  return { default: defaultValue, rule: { type: "integer", minimum, maximum }, expected, description };
}

export function declareOptionalLimit(description: string): SettingDeclaration<number | null> {
  return { ...declareInteger(1, 1, description), default: null, nullable: true };
}

export function declareRatio(defaultValue: number, description: string): SettingDeclaration<number> {
  const rule: ValueRule = { type: "number", exclusiveMinimum: 0, maximum: 1 };
  return { default: defaultValue, rule, expected: "a number above 0 and at most 1", description };
}

/** The first choice is the default. */
export function declareEnum<const Choice extends string>(
  choices: readonly [Choice, Choice, ...Choice[]],
  description: string,
): SettingDeclaration<Choice> {
  const quoted = choices.map((choice) => `"${choice}"`);
  const expected = `${quoted.slice(0, -1).join(", ")} or ${quoted.at(-1)}`;
  return { default: choices[0], rule: { type: "string", enum: choices }, expected, description };
}

/** Entries have no length limit: one that is too long for a glob is matched literally. */
export function declareNameList(description: string): SettingDeclaration<readonly string[]> {
  const expected = "a list of names or globs, each not blank";
  return { default: [], rule: { type: "array", items: NON_BLANK_STRING }, expected, description };
}

export function declareGlobList(description: string): SettingDeclaration<readonly string[]> {
  const list = declareNameList(description);
  const rule: ValueRule = { type: "array", items: { ...NON_BLANK_STRING, maxLength: MAX_GLOB_LENGTH } };
  return { ...list, rule, expected: `${list.expected} and of ${MAX_GLOB_LENGTH} characters at most` };
}
