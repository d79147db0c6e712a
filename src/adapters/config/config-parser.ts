import { getNodeValue, type Node } from "jsonc-parser";
import type { ConfigLayer, ConfigNotice } from "../../domain/ports/config-layers.js";
import {
  isOverridable,
  OVERRIDE_SCOPES,
  type OverrideScope,
  type SettingsOverride,
} from "../../domain/settings/settings-override.js";
import { MAX_GLOB_LENGTH } from "../../domain/settings/setting-declaration.js";
import { DEFAULT_SETTINGS, type Settings } from "../../domain/settings/settings.js";
import { replaceControlCharacters } from "../text/plain-text.js";
import { parseJsoncObject } from "./config-file.js";
import { validateSetting } from "./setting-validation.js";
import { explainUnknownKey, suggestToolName } from "./unknown-names.js";

const SECTIONS = new Set(["dtc", "tool"]);
const TOOL_LISTS = new Set(["dtc.protectedTools", "dtc.foldableTools"]);
const MAX_QUOTED_KEY_LENGTH = 80;

/** Returns the valid settings in `text`, with a notice for each other key. Throws if it is no JSONC object. */
export function parseConfig(source: string, text: string): ConfigLayer {
  const root = parseJsoncObject(text);
  const builder = new LayerBuilder(source);
  const { values, overrides, notices } = builder;
  if (root) builder.addSection(root, { values });
  return { source, values, overrides, notices, isBlank: !text.trim() };
}

/** The object that encloses a key. */
interface KeyScope {
  /** Receives the valid values. */
  readonly values: Partial<Settings>;
  /** The key path of the enclosing entry of `models` or `agents`. */
  readonly overridePath?: string;
  readonly section?: string;
}

/** Walks the syntax tree rather than a parsed object, so that a key such as `__proto__` is just unknown. */
class LayerBuilder {
  readonly values: Partial<Settings> = {};
  readonly overrides: SettingsOverride[] = [];
  readonly notices: ConfigNotice[] = [];

  constructor(private readonly source: string) {}

  addSection(node: Node, scope: KeyScope): void {
    for (const [name, value] of listProperties(node)) this.addKey(name, value, scope);
  }

  private addKey(name: string, node: Node, scope: KeyScope): void {
    const { values, overridePath, section } = scope;
    const key = section ? `${section}.${name}` : name;
    const path = overridePath ? `${overridePath}.${key}` : key;
    if (path === "$schema") return;

    const overrideScope = OVERRIDE_SCOPES.find((known) => known === path);
    if (overrideScope) {
      if (this.checkIsObject(node, path)) this.addOverrides(overrideScope, node);
    } else if (SECTIONS.has(key)) {
      if (this.checkIsObject(node, path)) this.addSection(node, { ...scope, section: key });
    } else if (!isSetting(key) || name.includes(".")) {
      this.addNotice("warning", path, explainUnknownKey(name, section, listNestedNames(node)));
    } else if (overridePath && !isOverridable(key)) {
      this.addNotice(
        "warning",
        path,
        'is ignored; only "profile" and "dtc" can differ between models or agents',
      );
    } else {
      const value: unknown = getNodeValue(node);
      const validationError = validateSetting(key, value);
      if (validationError) this.addNotice("error", path, `${validationError}; the last valid value is kept`);
      else Object.assign(values, { [key]: value });
      if (!validationError && TOOL_LISTS.has(key)) this.checkToolNames(node, path);
    }
  }

  private checkToolNames(list: Node, path: string): void {
    for (const entry of (list.children ?? []).map(({ value }) => String(value))) {
      const suggestion = suggestToolName(entry);
      const cause = `has "${entry}", which is no built-in tool; did you mean "${suggestion}"?`;
      if (suggestion) this.addNotice("warning", path, cause);
    }
  }

  private addOverrides(scope: OverrideScope, node: Node): void {
    for (const [rawPattern, entry] of listProperties(node)) {
      const pattern = rawPattern.trim();
      const path = `${scope}.${rawPattern}`;
      if (pattern === "" || rawPattern.length > MAX_GLOB_LENGTH) {
        this.addNotice("error", path, `must be a glob of 1 to ${MAX_GLOB_LENGTH} characters; it is ignored`);
      } else if (this.checkIsObject(entry, path)) {
        if (scope === "models" && !/[/*]/.test(pattern))
          this.addNotice("warning", path, `matches no model; write "provider/model", such as "*/${pattern}"`);
        const values = {};
        this.overrides.push({ scope, pattern, values });
        this.addSection(entry, { values, overridePath: `${scope}.${pattern}` });
      }
    }
  }

  private checkIsObject(node: Node, path: string): boolean {
    if (node.type !== "object") this.addNotice("error", path, "must be an object in { }; it is ignored");
    return node.type === "object";
  }

  private addNotice(severity: ConfigNotice["severity"], path: string, cause: string): void {
    const sentence = cause.endsWith("?") ? cause : `${cause}.`;
    const message = `${this.source}: "${path.slice(0, MAX_QUOTED_KEY_LENGTH)}" ${sentence}`;
    this.notices.push({ severity, message: replaceControlCharacters(message) });
  }
}

function listProperties(node: Node): [name: string, value: Node][] {
  return (node.children ?? []).flatMap(({ children: [key, value] = [] }): [string, Node][] =>
    key && value ? [[String(key.value), value]] : [],
  );
}

function listNestedNames(node: Node, depth = 3): string[] {
  if (node.type !== "object" || depth === 0) return [];
  return listProperties(node).flatMap(([name, value]) => [name, ...listNestedNames(value, depth - 1)]);
}

function isSetting(key: string): key is keyof Settings {
  return Object.hasOwn(DEFAULT_SETTINGS, key);
}
