// OpenCode 1 denies its read-only sub-agents every tool that is not on a fixed list or in the user's `permission`.
import { getNodeValue, type Node } from "jsonc-parser";
import picomatch from "picomatch/posix.js";
import { RECALL_TOOL } from "../../application/tool-names.js";
import type { ConfigDocument } from "./config-document.js";

const RULE = `"${RECALL_TOOL}": "allow"`;

/** Returns the action of the last rule in `documents` that matches the recall tool, if there is one. */
export function findRecallAction(documents: readonly ConfigDocument[]): unknown {
  const rules = documents.flatMap((document) => {
    const node = document.findValue("permission");
    const value: unknown = node && getNodeValue(node);
    return Object.entries<unknown>(typeof value === "string" ? { "*": value } : { ...(value as object) });
  });
  return rules.findLast(([pattern]) => picomatch.isMatch(RECALL_TOOL, pattern || " "))?.[1];
}

export function addRecallPermission(document: ConfigDocument): void {
  document.addMember("permission", "object", RULE, `allowed ${RECALL_TOOL} in "permission"`);
}

export function removeRecallPermission(document: ConfigDocument): void {
  const isRule = ({ children: [key, action] = [] }: Node) =>
    key?.value === RECALL_TOOL && action?.value === "allow";
  const rule = document.findValue("permission")?.children?.find(isRule);
  if (rule) document.removeMember("permission", rule, RULE, `removed the permission for ${RECALL_TOOL}`);
}
