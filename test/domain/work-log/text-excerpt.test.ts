import { expect } from "chai";
import { cleanTerminalOutput } from "../../../src/domain/work-log/text-excerpt.js";
import { createArray } from "../../support/text.js";

describe("cleanTerminalOutput", () => {
  it("strips colour and hyperlink escape sequences", () => {
    const link = "\u001B]8;;file:///a.ts\u001B\\a.ts\u001B]8;;\u0007";
    expect(cleanTerminalOutput(`\u001B[31mFAIL\u001B[0m ${link}\u001B[2K`)).to.equal("FAIL a.ts");
  });

  it("keeps the last progress state and every message between states", () => {
    const createProgress = (from) => createArray(50, (index) => `Uploading ${from + index}%`);
    const text = [...createProgress(0), "retrying", ...createProgress(50), "ERROR: quota exceeded"].join(
      "\r",
    );
    expect(cleanTerminalOutput(`start\n${text}\nend`)).to.equal(
      "start\n(98 overwritten lines)\nUploading 49%\nretrying\nUploading 99%\nERROR: quota exceeded\nend",
    );
  });

  it("counts the repeats of a line", () => {
    expect(cleanTerminalOutput(`a\n${"waiting for the lock\n".repeat(40)}b`)).to.equal(
      "a\nwaiting for the lock\n(the line above 39 more times)\nb",
    );
  });

  for (const text of ["", "a\t\tb  \r\n\r\nc\r\n", "}\n}\n}\n", "one\rtwo\rthree", "row 1\nrow 2\nrow 3\n"])
    it(`leaves ${JSON.stringify(text)} unchanged`, () => expect(cleanTerminalOutput(text)).to.equal(text));
});
