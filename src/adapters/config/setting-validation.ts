import { isArray, isBoolean, isIn, isInt, isPositive, matches, max, maxLength, min } from "class-validator";
import type { ValueRule } from "../../domain/settings/setting-declaration.js";
import { SETTING_DECLARATIONS, type SettingKey } from "../../domain/settings/settings.js";

/** Returns an error message if `value` is invalid for `key`. */
export function validateSetting(key: SettingKey, value: unknown): string | undefined {
  const { rule, nullable, expected } = SETTING_DECLARATIONS[key];
  return (nullable && value === null) || satisfiesRule(rule, value) ? undefined : `must be ${expected}`;
}

function satisfiesRule(rule: ValueRule, value: unknown): boolean {
  switch (rule.type) {
    case "boolean":
      return isBoolean(value);
    case "integer":
      return isInt(value) && min(value, rule.minimum) && max(value, rule.maximum);
    case "number":
      return isPositive(value) && max(value, rule.maximum);
    case "string":
      return isIn(value, rule.enum);
    case "array": {
      const { pattern, maxLength: maxItemLength = Infinity } = rule.items;
      const isValidItem = (item: string) => matches(item, RegExp(pattern)) && maxLength(item, maxItemLength);
      return isArray<string>(value) && value.every(isValidItem);
    }
  }
}
