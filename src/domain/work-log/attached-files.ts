// The text that the host attached to a user message for an `@file` mention. The user's own words never change.
import type { TokenEstimator } from "../ports/token-estimator.js";
import type { SizedCall } from "../projection/indexed-step.js";
import type { ShortenedFile } from "../projection/log-segment.js";
import { toRelativePath } from "../history/file-path.js";
import { excerptText } from "./text-excerpt.js";
import { toSingleLine } from "./truncation.js";

/** Returns the record for sending `attachedFile` as a mark, with an excerpt of up to `excerptTokens`. */
export function shortenAttachedFile(
  attachedFile: SizedCall,
  excerptTokens: number,
  estimator: TokenEstimator,
): ShortenedFile {
  const markTokens = Math.ceil(estimator.estimateTokens(formatAttachedFile(attachedFile, 0, estimator)));
  return { attachedFile, excerptTokens, savedTokens: attachedFile.fullTokens - excerptTokens - markTokens };
}

/** Returns the text that replaces an attached file. It keeps any instructions that the host appended to it. */
export function formatAttachedFile(
  { call, step }: SizedCall,
  excerptTokens: number,
  estimator: TokenEstimator,
): string {
  const path = toSingleLine(toRelativePath(call.path ?? "", step.directory));
  const lines = excerptTokens > 0 ? excerptText(call.getContent(), "document", excerptTokens, estimator) : [];
  const mark = `\n[DCP ${lines.length > 0 ? "shortened" : "removed"} the copy of ${path} that was attached here. It may be out of date: read the file if you need it.]`;
  return [mark, ...lines].join("\n") + (call.appendedText ?? "");
}
