import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import * as fc from "fast-check";
import { parse } from "jsonc-parser";
import { ConfigDocument } from "../../../src/adapters/install/config-document.js";
import { listPluginEntries } from "../../../src/adapters/install/loaded-plugins.js";
import { createTempDirectory } from "../../support/paths.js";

const SPEC = "./plugins/opencode-dcp";

function editAndSave(file, edit) {
  const document = new ConfigDocument(file);
  edit(document);
  expect(document.findSaveError()).to.equal(undefined);
  document.save();
  return existsSync(file) ? readFileSync(file, "utf8") : undefined;
}

const createConfigFile = (text) => join(createTempDirectory({ "opencode.json": text }), "opencode.json");
const addEntry = (file) => editAndSave(file, (document) => document.addPlugin(SPEC));
const removeEntry = (file) =>
  editAndSave(file, (document) =>
    document.removePlugin(listPluginEntries(document).find(({ spec }) => spec.value === SPEC).item, SPEC),
  );

function parseJsonc(text) {
  const errors = [];
  const value = parse(text.replace("\uFEFF", ""), errors, {
    allowTrailingComma: true,
    allowEmptyContent: true,
  });
  expect(errors, text).to.eql([]);
  return value ?? {};
}

const triviaArbitrary = fc
  .array(fc.constantFrom(" ", "\t", "\n", "\r\n", "\n  ", "/* a, ] */", "// b, }\n", " // é\r\n"), {
    maxLength: 3,
  })
  .map((parts) => parts.join(""));
const surroundWithTrivia = (part) =>
  fc.tuple(triviaArbitrary, part, triviaArbitrary).map((parts) => parts.join(""));
const createContainerArbitrary = ([open, close], items) =>
  fc
    .tuple(items, fc.boolean(), triviaArbitrary)
    .map(([all, comma, last]) => open + all.join(",") + (comma && all.length > 0 ? "," : "") + last + close);
const list = createContainerArbitrary(
  "[]",
  fc.array(surroundWithTrivia(fc.constantFrom('"a"', '["b", {}]')), { maxLength: 2 }),
);
const property = fc.oneof(
  surroundWithTrivia(list).map((value) => `"plugin":${value}`),
  fc.constantFrom('"share": "disabled"', '"agent": { "plugin": [] }'),
);
const properties = fc.uniqueArray(surroundWithTrivia(property), {
  selector: (text) => /"\w+"/.exec(text)[0],
});
const config = fc
  .tuple(
    fc.constantFrom("", "\uFEFF"),
    fc.oneof(
      { arbitrary: surroundWithTrivia(createContainerArbitrary("{}", properties)), weight: 9 },
      triviaArbitrary,
    ),
  )
  .map((parts) => parts.join(""));

describe("ConfigDocument", () => {
  it("adds only its entry to any layout, and restores the exact bytes on removal", async () => {
    await fc.assert(
      fc.property(config, (text) => {
        const [file, value] = [createConfigFile(text), parseJsonc(text)];
        expect(parseJsonc(addEntry(file))).to.eql({ ...value, plugin: [SPEC, ...(value.plugin ?? [])] });
        expect(removeEntry(file)).to.equal(text);
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  it("follows the file's own indentation and line ending", () => {
    expect(addEntry(createConfigFile('{\r\n\t"plugin": [ // Mine.\r\n\t\t"a"\r\n\t]\r\n}'))).to.equal(
      `{\r\n\t"plugin": [ // Mine.\r\n\t\t"${SPEC}",\r\n\t\t"a"\r\n\t]\r\n}`,
    );
  });

  for (const [before, after] of [
    [`["a", "${SPEC}"]`, '["a" ]'],
    [`[\n  "a", // A.\n  "${SPEC}"\n]`, '[\n  "a" // A.\n]'],
    [`["a", /* B. */ ["${SPEC}", {}] /* C. */, "d"]`, '["a", /* B. */  /* C. */ "d"]'],
  ]) {
    it(`removes an entry from ${JSON.stringify(before)}, and keeps the comments`, () => {
      expect(removeEntry(createConfigFile(`{"plugin": ${before}}`))).to.equal(`{"plugin": ${after}}`);
    });
  }

  it("keeps the user's later edits to a file that it created", () => {
    const createdText = addEntry(join(createTempDirectory(), "tui.json"));
    expect(removeEntry(createConfigFile(createdText.replace("{", '{\n  "theme": "dark",')))).to.equal(
      '{\n  "theme": "dark"\n}\n',
    );
  });

  it("accepts OpenCode's substitutions outside strings", () => {
    const text = '{ "snapshot": {env:SNAPSHOT}, "key": "{file:~/key}" }';
    const file = createConfigFile(text);
    expect(addEntry(file)).to.equal(text.replace("{ ", `{ "plugin": [ "${SPEC}" ], `));
    expect(removeEntry(file)).to.equal(text);
  });
});
