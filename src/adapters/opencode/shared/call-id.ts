import hash from "@emotion/hash";

/** Characters kept of each of two hashes: 41 bits in all, so 10,000 calls collide in one session of 50,000. */
const HASH_LENGTH = 4;

export interface CallPosition {
  /** The creation time of the response, in milliseconds. */
  readonly createdAt: number | undefined;
  /** The call's index within that response. */
  readonly callIndex: number;
}

/** Returns an id that survives forks, compactions and other plugins, so it uses no message id, input or result. */
export function createCallId(providerId: unknown, { createdAt, callIndex }: CallPosition): string {
  return createShortId([String(providerId), createdAt, callIndex]);
}

export function createShortId(components: readonly unknown[]): string {
  const text = components.join("\n");
  const firstHash = hash(text);
  return truncateHash(firstHash) + truncateHash(hash(firstHash + text));
}

function truncateHash(digits: string): string {
  return digits.slice(-HASH_LENGTH).padStart(HASH_LENGTH, "0");
}
