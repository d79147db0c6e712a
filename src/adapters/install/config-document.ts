import { isUtf8 } from "node:buffer";
import { accessSync, constants, lstatSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Node } from "jsonc-parser";
import writeFileAtomic from "write-file-atomic";
import { CommandError } from "../../application/ports/command-console.js";
import { describeSystemError } from "../cli/console-output.js";
import { parseJsoncObject, readConfigFile } from "../config/config-file.js";
import { replaceRange, prependItem, removeItem } from "./jsonc-edits.js";

/** OpenCode substitutes these before it parses a file, so they may occur outside strings. */
const SUBSTITUTION_PATTERN = /\{(?:env|file):[^{}"\r\n]+\}/g;

/** A user's JSONC file, which need not exist. Edits stay in memory until `save`. */
export class ConfigDocument {
  /** A description of each edit, to be printed after the file name. */
  readonly changes = new Set<string>();
  /** Why the file can't be read or parsed. The document then has no values. */
  readonly readError: string | undefined;
  readonly exists: boolean = true;
  private text = "";

  constructor(
    readonly file: string,
    content?: string,
  ) {
    try {
      this.exists = content !== undefined || lstatSync(file, { throwIfNoEntry: false }) !== undefined;
      this.text = content ?? (this.exists ? readConfigFile(file) : "");
      this.parseRoot();
    } catch (error) {
      [this.text, this.readError] = ["", describeSystemError(error)];
    }
  }

  findValue(key: string): Node | undefined {
    const properties = this.parseRoot()?.children ?? [];
    return properties.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1];
  }

  /** Sets the top-level `key` to `value`, which is JSON text. */
  setProperty(key: string, value: string, change = `set "${key}" to ${value}`): void {
    const [root, oldValue] = [this.parseRoot(), this.findValue(key)];
    const property = `"${key}": ${value}`;
    if (oldValue) this.applyEdit(change, replaceRange(this.text, oldValue, value));
    else if (root) this.applyEdit(change, prependItem(this.text, root, property));
    else if (this.exists) this.applyEdit(change, formatInlineObject(property) + this.text);
    else this.applyEdit(change, formatNewFile(this.file, property));
  }

  /** Adds `member`, which is JSON text, at the start of the top-level `key`. A missing `key` is created as `type`. */
  addMember(key: string, type: "array" | "object", member: string, change: string): void {
    const container = this.findValue(key);
    const expected = type === "array" ? "a list in [ ]" : "an object in { }";
    if (!container) this.setProperty(key, formatContainer(type, member), change);
    else if (container.type === type) this.applyEdit(change, prependItem(this.text, container, member));
    else throw new CommandError(`${this.file}: "${key}" must be ${expected}. Nothing was changed.`);
  }

  addPlugin(spec: string): void {
    this.addMember("plugin", "array", `"${spec}"`, `added "${spec}" to "plugin"`);
  }

  replacePluginSpec(node: Node, spec: string): void {
    this.applyEdit(`pointed DCP's entry at "${spec}"`, replaceRange(this.text, node, `"${spec}"`));
  }

  /** Removes `node`, and its container or file too if their spacing shows that `addMember` created them. */
  removeMember(key: string, node: Node, member: string, change: string): void {
    const property = `"${key}": ${formatContainer(node.parent?.type, member)}`;
    const propertyNode = node.parent?.parent;
    const isAdded = propertyNode && this.text.startsWith(property, propertyNode.offset);
    if (this.text === formatNewFile(this.file, property) && lstatSync(this.file).isFile())
      this.applyEdit(FILE_DELETED, "");
    else if (this.text.startsWith(formatInlineObject(property)))
      this.applyEdit(change, this.text.replace(/^.*\n/, ""));
    else this.applyEdit(change, removeItem(this.text, isAdded ? propertyNode : node));
  }

  removePlugin(item: Node, spec: string): void {
    this.removeMember("plugin", item, `"${spec}"`, "removed DCP's entry");
  }

  /** Returns the reason why `save` must not be called, if there is one. */
  findSaveError(): string | undefined {
    if (this.readError || !this.exists || this.changes.size === 0) return this.readError;
    if (!isUtf8(readFileSync(this.file))) return "it is not saved as UTF-8";
    try {
      accessSync(this.file, constants.W_OK);
      // Also check the mode, because root passes the access check on any file.
      return statSync(this.file).mode & 0o222 ? undefined : "it is read-only";
    } catch {
      return "it is read-only";
    }
  }

  /** Follows a symlink, and preserves the file's mode, owner and byte order mark. */
  save(): void {
    if (this.changes.has(FILE_DELETED)) return rmSync(this.file);
    const byteOrderMark = this.exists && readFileSync(this.file, "utf8").startsWith("\uFEFF") ? "\uFEFF" : "";
    mkdirSync(dirname(this.file), { recursive: true });
    writeFileAtomic.sync(this.file, byteOrderMark + this.text);
  }

  private applyEdit(change: string, text: string): void {
    if (text !== this.text) this.changes.add(change);
    this.text = text;
  }

  private parseRoot(): Node | undefined {
    // A placeholder of equal length keeps the offsets valid.
    return parseJsoncObject(this.text.replaceAll(SUBSTITUTION_PATTERN, ({ length }) => "1".repeat(length)));
  }
}

const FILE_DELETED = "deleted, as it held nothing else";

const formatContainer = (type: string | undefined, member: string) =>
  type === "array" ? `[ ${member} ]` : `{ ${member} }`;
const formatInlineObject = (property: string) => `{ ${property} }\n`;

/** Includes `$schema` in opencode.json, because OpenCode 1 would otherwise rewrite the file to add it. */
function formatNewFile(file: string, property: string): string {
  const schema = file.endsWith("opencode.json") ? '  "$schema": "https://opencode.ai/config.json",\n' : "";
  return `{\n${schema}  ${property}\n}\n`;
}
