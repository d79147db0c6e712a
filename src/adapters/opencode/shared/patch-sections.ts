import type { FileEffect } from "../../../domain/history/transcript.js";

/** OpenCode 1 accepts a header with no space after its colon, and OpenCode 2 an indented one. */
const HEADER = /\*\*\* (Add|Update|Delete) File:(.+)(?:\r?\n[ \t]*\*\*\* Move to:(.+))?\r?\n?/g;
const KINDS = { Add: "write", Update: "edit", Delete: "delete" } as const;
const TITLES = { write: "Add", edit: "Update", delete: "Delete" } as const;

/** One file's section of a patch. */
export interface PatchSection extends FileEffect {
  readonly kind: keyof typeof TITLES;
  /** The text between the section's header and the next. */
  readonly body: string;
}

export function parsePatch(patch: string): PatchSection[] {
  const headers: RegExpExecArray[] = [];
  for (const header of patch.matchAll(HEADER)) {
    const indentation = patch.slice(patch.lastIndexOf("\n", header.index) + 1, header.index);
    // Within an update, a header after exactly one space is a context line of the file.
    const isContextLine = indentation === " " && headers.at(-1)?.[1] === "Update";
    if (indentation.trim() === "" && !isContextLine) headers.push(header);
  }
  return headers.map(({ 0: text, 1: title, 2: file = "", 3: movedTo, index }, headerIndex) => ({
    kind: KINDS[title as keyof typeof KINDS],
    file: file.trim(),
    movedTo: movedTo?.trim(),
    body: patch.slice(index + text.length, headers[headerIndex + 1]?.index ?? findPatchEnd(patch, index)),
  }));
}

export function formatPatch(sections: readonly PatchSection[]): string {
  const texts = sections.map(({ kind, file, movedTo, body }) => {
    const move = movedTo ? `*** Move to: ${movedTo}\n` : "";
    return `*** ${TITLES[kind]} File: ${file}\n${move}${body.slice(0, body.lastIndexOf("\n") + 1)}`;
  });
  return `*** Begin Patch\n${texts.join("")}*** End Patch`;
}

function findPatchEnd(patch: string, lastHeaderIndex: number): number {
  const end = patch.lastIndexOf("*** End Patch");
  return end > lastHeaderIndex ? end : patch.length;
}
