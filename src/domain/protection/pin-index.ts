import { isCurrentCopy, type FileStateIndex, type KnownFile } from "../history/file-state-index.js";
import { getFilePinId, getReplyPinId } from "../history/pin-ids.js";
import type { Step, ToolCall } from "../history/transcript.js";

/** A call in a slot is pinned until a later call has the same `key`. */
export interface PinSlot {
  readonly key: string;
  /** For content that has no bound of its own: the oldest slots of a pool are released above `MAX_POOL_TOKENS`. */
  readonly pool?: { readonly name: string; readonly tokens: number };
}

export const MAX_POOL_TOKENS = 4_000;

/** Tracks what stays in context at any age: the current copies of pinned files, and individually pinned calls. */
export class PinIndex {
  private readonly rulePinnedFiles = new Set<KnownFile>();
  private readonly callsBySlot = new Map<string, ToolCall>();
  private readonly slotCalls = new Map<ToolCall, PinSlot>();
  /** The pins of the user and of the latest checkpoint, and what they name so far. */
  private pinIds: ReadonlySet<string> = new Set();
  private userPinnedCalls = new Set<ToolCall>();
  private userPinnedFiles = new Set<KnownFile>();
  /** Hashing ids is slow, so calls enter the two maps only when a pin is looked up. */
  private readonly unhashedCalls: ToolCall[] = [];
  private readonly callsById = new Map<string, ToolCall>();
  private readonly filesById = new Map<string, KnownFile>();

  constructor(
    readonly fileStates: FileStateIndex,
    private readonly getSlot: (call: ToolCall) => PinSlot | undefined,
  ) {}

  get files(): KnownFile[] {
    return [...this.rulePinnedFiles, ...this.userPinnedFiles];
  }

  /** The calls that are pinned directly, rather than as copies of a pinned file. */
  get calls(): ToolCall[] {
    return [...this.slotCalls.keys(), ...this.userPinnedCalls].filter((call) => this.isPinnedDirectly(call));
  }

  /** Indexes `step`, and returns the calls that it may have unpinned. */
  addStep(step: Step): ToolCall[] {
    const released: ToolCall[] = [];
    const fileStep = step.attachedFiles?.length ? { calls: step.attachedFiles } : step;
    for (const { call, file } of this.fileStates.addStep(fileStep))
      if (this.hasFile(file)) released.push(call);
    this.unhashedCalls.push(...fileStep.calls);
    if (this.pinIds.size > 0) this.resolvePins();
    for (const call of step.calls) {
      for (const { file } of this.fileStates.getCopies(call))
        if (file.isPinned) this.rulePinnedFiles.add(file);
      const slot = call.status === "completed" ? this.getSlot(call) : undefined;
      if (!slot) continue;
      const replaced = this.callsBySlot.get(slot.key);
      if (replaced && this.slotCalls.delete(replaced)) released.push(replaced);
      this.callsBySlot.set(slot.key, call);
      this.slotCalls.set(call, slot);
      if (slot.pool) released.push(...this.trimPool(slot.pool.name));
    }
    return released;
  }

  /** Replaces the pins, and returns the calls that this unpins. A call that reads or changes files pins those files. */
  setPinIds(pinIds: ReadonlySet<string>): ToolCall[] {
    const previous = this.listCallsPinnedById();
    this.pinIds = pinIds;
    this.resolvePins();
    return previous.filter((call) => !this.hasCall(call));
  }

  /** Returns the calls that the user's pins and the checkpoint's keep in context. */
  listCallsPinnedById(): ToolCall[] {
    const copies = [...this.userPinnedFiles].flatMap(({ currentCopies }) => currentCopies);
    return [...this.userPinnedCalls, ...copies.map(({ call }) => call)].filter((call) => this.hasCall(call));
  }

  hasCall(call: ToolCall): boolean {
    if (this.slotCalls.size + this.pinIds.size + this.rulePinnedFiles.size === 0) return false;
    if (this.isPinnedDirectly(call)) return true;
    return this.fileStates.getCopies(call).some((copy) => isCurrentCopy(copy) && this.hasFile(copy.file));
  }

  hasReply({ texts }: Step): boolean {
    return this.pinIds.size > 0 && texts.some((text) => this.pinIds.has(getReplyPinId(text)));
  }

  /** Returns true if `pinId` names a call, or a file that has a current copy. */
  hasContent(pinId: string): boolean {
    this.resolvePins();
    return this.callsById.has(pinId) || Boolean(this.filesById.get(pinId)?.currentCopies.length);
  }

  isPinnedDirectly(call: ToolCall): boolean {
    if (this.slotCalls.has(call)) return true;
    return this.userPinnedCalls.has(call) && this.fileStates.getCopies(call).length === 0;
  }

  private resolvePins(): void {
    for (const call of this.unhashedCalls.splice(0)) {
      this.callsById.set(call.id, call);
      for (const { file } of this.fileStates.getCopies(call))
        this.filesById.set(getFilePinId(file.path, this.fileStates.projectDirectory), file);
    }
    const pinIds = [...this.pinIds];
    this.userPinnedCalls = new Set(pinIds.flatMap((pinId) => this.callsById.get(pinId) ?? []));
    this.userPinnedFiles = new Set(pinIds.flatMap((pinId) => this.filesById.get(pinId) ?? []));
    for (const call of this.userPinnedCalls)
      for (const { file } of this.fileStates.getCopies(call)) this.userPinnedFiles.add(file);
  }

  /** Unpins and returns the calls that the pool `name` has no space for, oldest first to go. */
  private trimPool(name: string): ToolCall[] {
    const released: ToolCall[] = [];
    let remainingTokens = MAX_POOL_TOKENS;
    for (const [call, { pool }] of [...this.slotCalls].reverse()) {
      if (pool?.name !== name) continue;
      if (pool.tokens <= remainingTokens) remainingTokens -= pool.tokens;
      else if (this.slotCalls.delete(call)) released.push(call);
    }
    return released;
  }

  private hasFile(file: KnownFile): boolean {
    return file.isPinned || this.userPinnedFiles.has(file);
  }
}
