import { getCallSubject } from "../../domain/history/call-subject.js";
import { toRelativePath } from "../../domain/history/file-path.js";
import { getFilePinId } from "../../domain/history/pin-ids.js";
import { PLACEHOLDER, type FileEffect, type Step, type ToolCall } from "../../domain/history/transcript.js";
import { getResultTokens } from "../../domain/indexing/sizing.js";
import type { PlannedRequest } from "../../domain/planning/planner-session.js";
import { resolveCall, type CallRef, type Plan } from "../../domain/projection/plan.js";
import { truncateEnd } from "../../domain/work-log/truncation.js";
import type { ListedCall } from "../ports/inventory.js";
import type { PinChoice, Replacement } from "../ports/tui-channel.js";
import { getCallDispositions } from "../project/inventory.js";

const MAX_LARGEST_CALLS = 12;

/** Lists the calls of one request for `/dcp` and `/dcp-pin`. */
export class CallLister {
  /** Finished calls, newest first. */
  private readonly calls: readonly (Omit<ListedCall, "name"> & { readonly call: ToolCall })[];

  constructor(
    request: PlannedRequest,
    private readonly directory: string,
  ) {
    const scale = request.historyScale;
    this.calls = [...getCallDispositions(request)]
      .filter(([call]) => call.status !== "running")
      .map(([call, disposition]) => {
        const estimatedTokens = call.inputTokens + getResultTokens(request.index.options.sizing, call);
        return { call, disposition, tokens: Math.round(estimatedTokens * scale) };
      })
      .toReversed();
  }

  listLargest(): ListedCall[] {
    return this.calls
      .toSorted((left, right) => right.tokens - left.tokens)
      .slice(0, MAX_LARGEST_CALLS)
      .map(({ call, ...listed }) => ({ ...listed, name: formatCallName(call, this.directory) }));
  }

  /** Returns one entry for each pinned file or result. A file's entry sums all of its calls. */
  listPinned(): ListedCall[] {
    const byName = new Map<string, ListedCall>();
    for (const { call, disposition, tokens } of this.calls) {
      if (disposition.kind !== "kept" || disposition.reason !== "pinned") continue;
      const name = findFile(call, this.directory) ?? formatCallName(call, this.directory);
      byName.set(name, { name, disposition, tokens: tokens + (byName.get(name)?.tokens ?? 0) });
    }
    return [...byName.values()];
  }

  /** Returns a choice for each finished call, newest first. The calls of one file have the same `pinId`. */
  listPinChoices(pins: readonly string[]): PinChoice[] {
    const pinnedByName = new Map(this.listPinned().map((entry) => [entry.name, entry]));
    const deletedFiles = new Set<string | undefined>();
    return this.calls.flatMap(({ call, ...listed }): PinChoice | [] => {
      deletedFiles.add(findFile(call, this.directory, ["delete"]));
      const file = findFile(call, this.directory);
      const pinId = getCallPinId(call, pins, this.directory);
      if (file && deletedFiles.has(file) && !pins.includes(pinId)) return [];
      const name = file ?? formatCallName(call, this.directory);
      return { pinId, group: file ? "file" : "result", name, ...listed, ...pinnedByName.get(name) };
    });
  }
}

/** Returns the id under which `call` is among `pins`, or else its file's or its own. */
export function getCallPinId(call: ToolCall, pins: readonly string[], directory: string): string {
  // An image or a cleared read is no copy of its file, so a pin of the file would not keep it.
  const isOpaque = call.foldRestriction === "attachments" || call.foldRestriction === "already-folded";
  const file = isOpaque || pins.includes(call.id) ? undefined : findFile(call, directory);
  return file ? getFilePinId(file, directory) : call.id;
}

/** Returns the first file on which `call` had an effect of one of `kinds`, relative to `directory`. */
export function findFile(
  call: ToolCall,
  directory: string,
  kinds: readonly FileEffect["kind"][] = ["read", "write", "edit"],
): string | undefined {
  if (call.status !== "completed") return undefined;
  const effect = call.getFileEffects().find(({ kind }) => kinds.includes(kind));
  return effect && toRelativePath(effect.movedTo ?? effect.file, directory);
}

/** Returns the texts that `plan` sends in place of history, in step order, for `/dcp-log`. */
export function listReplacements(plan: Plan, steps: readonly Step[], directory: string): Replacement[] {
  const formatName = (ref: CallRef) => formatCallName(resolveCall(steps, ref), directory);
  const replacements: (Replacement & { stepIndex: number; callIndex?: number })[] = [
    ...plan.folds.map((fold) => ({
      ...fold,
      text: fold.text ?? PLACEHOLDER,
      location: `Result of ${formatName(fold)}`,
    })),
    ...plan.logBlocks.map((block) => ({ ...block, location: `After the result of ${formatName(block)}` })),
    ...plan.replies.map((reply) => ({ ...reply, location: "An old reply" })),
    ...plan.attachedFileFolds.map((fold) => ({ ...fold, location: "A file attached to your message" })),
  ];
  return replacements
    .toSorted(
      (left, right) => left.stepIndex - right.stepIndex || (left.callIndex ?? 0) - (right.callIndex ?? 0),
    )
    .map(({ location, text }) => ({ location, text }));
}

/** Returns the tool's name followed by the call's files, relative to `directory`, or else by its subject. */
export function formatCallName(call: ToolCall, directory: string): string {
  const subject = getCallSubject(call);
  const changedFiles = call.role === "change" ? call.getFileEffects().map(({ file }) => file) : [];
  const files = subject === call.path ? [subject] : changedFiles;
  const paths = files.map((file) => toRelativePath(file, directory)).join(", ");
  return truncateEnd(`${call.tool} ${paths || subject}`);
}
