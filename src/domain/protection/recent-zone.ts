/** A sliding window over the latest steps, with at least `minSteps` steps and `minTokens` tokens. */
export class RecentZone<Item extends { readonly originalTokens: number }> {
  private readonly items: Item[] = [];
  private startIndex = 0;
  private tokens = 0;

  constructor(
    private readonly minSteps: number,
    private readonly minTokens: number,
  ) {}

  /** Appends `item`, and returns the items that it evicts. */
  addStep(item: Item): readonly Item[] {
    this.items.push(item);
    this.tokens += item.originalTokens;
    const previousStartIndex = this.startIndex;
    while (this.canEvictOldest()) this.tokens -= (this.items[this.startIndex++] as Item).originalTokens;
    return this.items.slice(previousStartIndex, this.startIndex);
  }

  private canEvictOldest(): boolean {
    const remainingTokens = this.tokens - (this.items[this.startIndex]?.originalTokens ?? 0);
    return this.items.length - this.startIndex > this.minSteps && remainingTokens >= this.minTokens;
  }
}
