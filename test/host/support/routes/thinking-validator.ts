import { createHash, randomUUID } from "node:crypto";
import { listViolatedRules } from "./route.js";

export const isThinking = ({ type }) => type === "thinking";

/** Returns true if `model` binds thinking blocks to their prefix, as Claude does from version 5.1 on. */
export function bindsThinking(model) {
  const [, major, minor = 0] = /claude-[a-z]+-(\d+)(?:[.-](\d)\b)?/.exec(model) ?? [];
  return Number(major) + Number(minor) / 10 >= 5.1;
}

/**
 * Validates signed thinking blocks as Anthropic documents it. A bound block is valid only while its prefix, excluding
 * other thinking, is unchanged. Blocks also form a chain: the oldest or the newest may be omitted, but none in the
 * middle, and an omitted block must stay omitted.
 */
export class ThinkingValidator {
  #signed = new Map();

  /** Validates the `blocks` of a request, which start with its tools and system prompt. */
  validate(blocks, { isPrefixBound, dropsInvalidated }) {
    const prefix = createHash("sha256");
    const [forged, invalidated, unchained, chain] = [[], [], [], []];
    for (const block of blocks) {
      if (!isThinking(block)) {
        prefix.update(JSON.stringify(block));
        continue;
      }
      const signedBlock = this.#signed.get(block.signature);
      if (signedBlock?.thinking !== block.thinking) forged.push(block);
      else if (!isPrefixBound) continue;
      else if (signedBlock.prefix !== prefix.copy().digest("hex")) invalidated.push(block);
      else {
        if (
          chain.length > 0 &&
          (signedBlock.previousSignature !== chain.at(-1) || chain.length > signedBlock.depth)
        )
          unchained.push(block);
        chain.push(block.signature);
      }
    }
    return {
      invalidated,
      position: { prefix: prefix.digest("hex"), previousSignature: chain.at(-1), depth: chain.length },
      violations: listViolatedRules({
        "thinking has a valid signature": forged.length === 0,
        "thinking is not bound to a different conversation": invalidated.length === 0 || dropsInvalidated,
        "thinking follows the block that it followed when made": unchained.length === 0,
      }),
    };
  }

  /** Signs `thinking`, generated at the `position` that `validate` returned. */
  sign(thinking, position) {
    const signature = randomUUID();
    this.#signed.set(signature, { thinking, ...position });
    return signature;
  }
}
