import { diffArrays } from "diff";
import { toRelativePath } from "../../../domain/history/file-path.js";
import type { FileEffect, ToolCall } from "../../../domain/history/transcript.js";
import type { ContentMeter } from "./content-meter.js";
import { formatPatch, parsePatch, type PatchSection } from "./patch-sections.js";
import { findDivergentHunks, getRecordedDiffs, type RequestedEdit } from "./recorded-diff.js";
import { toObject, toNonEmptyString, type JsonObject } from "./json-guards.js";

/** Diffing takes quadratic time, so an edit with more changed lines is shown as a full replacement. */
const DIFF_OPTIONS = { maxEditLength: 200 };
/** The size of a recorded diff's header and eight context lines. */
const DIFF_FRAME_TOKENS = 200;
const INTERRUPTED = /execution (?:was )?(?:interrupted|aborted)|"type":"aborted"/i;
/** Errors raised before any file is written. A patch is validated as a whole, then applied file by file. */
const PATCH_NOT_STARTED =
  /verification failed|rejected|declined|permission denied: \S+$|invalid (?:input|arguments)|prevents you/i;

/** The file changes of a write, edit or patch call, derived from its input and the host's recorded diffs. */
export class FileChange {
  private readonly input: JsonObject;
  private readonly sections: readonly PatchSection[];
  private readonly recordedDiffs: readonly (string | undefined)[];

  constructor(
    private readonly call: ToolCall,
    private readonly metadata: JsonObject,
  ) {
    this.input = toObject(call.input);
    this.sections = parsePatch(toNonEmptyString(this.input.patchText) ?? "");
    this.recordedDiffs = getRecordedDiffs(metadata);
  }

  getEffects(): FileEffect[] {
    const { tool, path, status, output } = this.call;
    const hasFailed = status !== "completed";
    if (this.sections.length > 0) {
      const isUncertain = hasFailed && !PATCH_NOT_STARTED.test(this.call.getContent());
      return this.sections.map(({ kind, file, movedTo, body }) => {
        const replacedText = kind === "edit" ? /^-(.*\S.*)/m.exec(body)?.[1] : undefined;
        return createEffect({ kind, file, movedTo, replacedText, isUncertain });
      });
    }
    const file = toNonEmptyString(this.metadata.filepath) ?? path;
    if (!file) return [];
    const isWrite = tool === "write";
    const isUncertain = hasFailed
      ? status === "running" || INTERRUPTED.test(output)
      : !isWrite && !this.parseEdit() && this.recordedDiffs.length === 0;
    const replacedText = toNonEmptyString(this.input.oldString);
    return [createEffect({ kind: isWrite ? "write" : "edit", file, replacedText, isUncertain })];
  }

  /** Returns a write's content, an edit's diff, or a patch with paths relative to `directory`. */
  formatText(directory?: string): string {
    const hunksByFile = this.listDivergentHunks();
    if (this.sections.length === 0) {
      const edit = this.parseEdit();
      const text = this.getWrittenContent() ?? hunksByFile[0]?.join("\n");
      return text ?? (edit ? formatEdit(edit) : JSON.stringify(this.input));
    }
    const formatPath = (path: string) => (directory ? toRelativePath(path, directory) : path);
    const sections = this.sections.map(({ kind, file, movedTo, body }, index) => {
      const rows = hunksByFile[index]?.map((row) => (kind === "write" && row[0] === "@" ? "" : `${row}\n`));
      return {
        kind,
        file: formatPath(file),
        movedTo: movedTo && formatPath(movedTo),
        body: rows?.join("") ?? body,
      };
    });
    return formatPatch(sections);
  }

  differsFromInput(): boolean {
    return this.listDivergentHunks().some(Boolean);
  }

  /** Estimates the size of `formatText`, which it calls only if the recorded diffs are larger than the input. */
  estimateTokens(meter: ContentMeter): number {
    const { oldString, newString } = this.input;
    let requestedTokens = this.call.inputTokens;
    if (typeof oldString === "string" && typeof newString === "string")
      for (const text of getCommonPrefixAndSuffix(oldString, newString))
        requestedTokens -= meter.measureText(text);
    let recordedTokens = 0;
    for (const diff of this.recordedDiffs)
      recordedTokens += meter.measureText(diff ?? "") - DIFF_FRAME_TOKENS;
    return recordedTokens > requestedTokens ? meter.measureText(this.formatText()) : requestedTokens;
  }

  private getWrittenContent(): string | undefined {
    const { content } = this.input;
    return this.call.tool === "write" && typeof content === "string" ? content : undefined;
  }

  private parseEdit(): RequestedEdit | undefined {
    const { oldString, newString, replaceAll } = this.input;
    if (typeof oldString !== "string" || typeof newString !== "string") return undefined;
    const [before, after] = [oldString.split(/\r?\n/), newString.split(/\r?\n/)];
    return { before, after, replacesAll: Boolean(replaceAll) };
  }

  /** Returns, for each file, the recorded hunks if they differ from the requested change. */
  private listDivergentHunks(): (string[] | undefined)[] {
    const diffs = this.recordedDiffs;
    if (this.getWrittenContent() !== undefined || diffs.length !== (this.sections.length || 1)) return [];
    return diffs.map((diff, index) => {
      const section = this.sections[index];
      // A deleted file has nothing to show, and a diff shows only part of one that was overwritten.
      if (!diff || section?.kind === "delete" || (section?.kind === "write" && !diff.includes("\n@@ -0,0 ")))
        return undefined;
      const requested = section ? toRequestedEdit(section) : this.parseEdit();
      return findDivergentHunks(diff, requested ?? { before: [], after: [] });
    });
  }
}

/** Returns `effect` without its empty optional fields. */
function createEffect({ kind, file, ...optionalFields }: FileEffect): FileEffect {
  return { kind, file, ...Object.fromEntries(Object.entries(optionalFields).filter(([, value]) => value)) };
}

/** Formats an edit as a diff. All unchanged lines are kept, since the model chose them to locate the change. */
function formatEdit({ before, after, replacesAll }: RequestedEdit): string {
  const dropEmptyText = (lines: readonly string[]) => (lines.length > 1 || lines[0] ? [...lines] : []);
  const runs = diffArrays(dropEmptyText(before), dropEmptyText(after), DIFF_OPTIONS) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const rows = runs.flatMap(({ value, removed, added }) =>
    value.map((line) => (removed ? "-" : added ? "+" : " ") + line),
  );
  return (replacesAll ? "@@ every occurrence\n" : "") + rows.join("\n");
}

function toRequestedEdit({ body }: PatchSection): RequestedEdit {
  const rows = body.split(/\r?\n/);
  const selectLines = (sign: string) =>
    rows.filter((row) => row[0] === " " || row[0] === sign).map((row) => row.slice(1));
  return { before: selectLines("-"), after: selectLines("+") };
}

/** Returns the common prefix and suffix of `left` and `right`, trimmed to whole lines. */
function getCommonPrefixAndSuffix(left: string, right: string): string[] {
  const maxLength = Math.min(left.length, right.length);
  let [start, end] = [0, 0];
  while (start < maxLength && left.charCodeAt(start) === right.charCodeAt(start)) start++;
  while (start + end < maxLength && left.at(-1 - end) === right.at(-1 - end)) end++;
  const suffixIndex = left.indexOf("\n", left.length - end);
  const prefix = left.slice(0, left.lastIndexOf("\n", start - 1) + 1);
  return [prefix, suffixIndex < 0 ? "" : left.slice(suffixIndex)];
}
