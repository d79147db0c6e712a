import { expect } from "chai";
import { getFilePinId } from "../../../src/domain/history/pin-ids.js";
import {
  markControls,
  NO_CONTROLS,
  reconcileControls,
} from "../../../src/domain/history/session-controls.js";
import { parseTypedCommand } from "../../../src/domain/history/typed-command.js";

const createStep = (id, createdAt, text = "Go on.") => ({ id, createdAt, author: "user", texts: [text] });
const [A, B, C] = ["a", "b", "c"].map((id, index) => createStep(id, index + 1));
const createMark = ({ id, createdAt }, action, pinId) => ({
  stepId: id,
  stepTime: createdAt,
  action,
  ...(pinId && { pinId }),
});

/** Returns the controls after a request of `steps`. */
const sendRequest = (controls, ...steps) => markControls(reconcileControls(controls, steps, "/p"), steps);

describe("a command from the terminal", () => {
  const pinned = sendRequest({ ...NO_CONTROLS, pins: ["x", "y"] }, A);

  it("is tied to the latest step, once", () => {
    expect(pinned.marks).to.eql(["x", "y"].map((pinId) => createMark(A, "pin", pinId)));
    expect(sendRequest(pinned, A, B)).to.eql(pinned);
  });

  it("waits for a step, and a prune is marked once", () => {
    const pending = { ...NO_CONTROLS, pruneAsked: true, paused: true };
    expect(sendRequest(pending)).to.eql(pending);
    const marked = sendRequest(pending, A);
    expect(marked).to.eql({
      ...NO_CONTROLS,
      paused: true,
      marks: [createMark(A, "prune"), createMark(A, "pause")],
    });
    expect(sendRequest({ ...marked, paused: false }, A, B).marks).to.eql([
      ...marked.marks,
      createMark(B, "resume"),
    ]);
  });

  it("marks a release at its own step, so that the rounds before it stay as they were", () => {
    const released = sendRequest({ ...pinned, pins: ["y"] }, A, B);
    expect(released.marks).to.eql([...pinned.marks, createMark(B, "unpin", "x")]);
    expect(sendRequest(released, A, B, C)).to.eql(released);
  });

  it("is marked again once a revert has taken its step away", () => {
    const paused = sendRequest({ ...NO_CONTROLS, paused: true, pins: ["x"] }, A, B);
    expect(sendRequest(paused, A, C).marks).to.eql([createMark(C, "pin", "x"), createMark(C, "pause")]);
  });

  it("doesn't take a later pin for the end of a pause", () => {
    const paused = sendRequest({ ...NO_CONTROLS, paused: true }, A);
    const both = sendRequest({ ...paused, pins: ["x"] }, A, B);
    expect(sendRequest(both, A, B, C)).to.eql(both);
  });

  it("stays at its step in a fork, whose steps have new ids", () => {
    const copy = { ...A, id: "copy" };
    const pruned = sendRequest({ ...NO_CONTROLS, pruneAsked: true }, A);
    expect(sendRequest(pruned, copy, B).marks).to.eql([createMark(copy, "prune")]);
  });
});

describe("a typed command", () => {
  const parseText = (text, fields = {}) =>
    parseTypedCommand({ ...createStep("a", 1, text), ...fields }, "/p");
  const PIN_ID = getFilePinId("src/my file.ts", "/moved");
  const [pin, pause] = [
    createStep("pin", 2, "/dcp-pin src/my file.ts"),
    createStep("pause", 3, "/dcp-pause"),
  ];

  it("names a file by any spelling of its path", () => {
    const paths = [
      "src/my file.ts",
      "./src\\my file.ts",
      "/p/src/my file.ts",
      "@src/my file.ts",
      '"src/my file.ts"',
    ];
    for (const text of paths.map((path) => `/dcp-pin ${path}`))
      for (const sent of [text, `${text}\n`, `"${text.replaceAll('"', '\\"')}"`])
        expect(parseText(sent), sent).to.eql({ type: "pin", pinId: PIN_ID });
  });

  it("is the user's whole message", () => {
    for (const text of [
      "/dcp-pin",
      "/dcp-pin ",
      "/dcp-prune now",
      "Run /dcp-prune",
      "/dcp-pin a\nb",
      "/dcp-paused",
      "",
    ])
      expect(parseText(text), text).to.equal(undefined);
    for (const fields of [
      { author: "model" },
      { texts: ["/dcp-prune", "More."] },
      { texts: [], addedText: "/dcp-prune" },
    ])
      expect(parseText("/dcp-prune", fields)).to.equal(undefined);
  });

  it("gives the same controls whether or not earlier ones were stored, and no text", () => {
    const steps = [A, pin, pause, createStep("prune", 4, "/dcp-prune"), createStep("d", 5)];
    const stepwise = steps.reduce(
      (controls, _, index) => sendRequest(controls, ...steps.slice(0, index + 1)),
      NO_CONTROLS,
    );
    expect(stepwise)
      .to.eql(sendRequest(NO_CONTROLS, ...steps))
      .and.to.deep.include({ pins: [PIN_ID], paused: true });
    expect(stepwise.marks.map(({ action }) => action)).to.eql(["pin", "pause", "prune"]);
    expect(JSON.stringify(stepwise)).not.to.include("file.ts");
  });

  it("toggles, also what the terminal has set", () => {
    const set = sendRequest({ ...NO_CONTROLS, paused: true, pins: [PIN_ID] }, A);
    expect(sendRequest(set, A, pin, pause)).to.deep.include({ pins: [], paused: false });
  });

  it("is undone by a revert, and outlasts a compaction and a fork", () => {
    const typed = sendRequest(NO_CONTROLS, A, pin, pause);
    const later = createStep("later", 9);
    expect(sendRequest(typed, A, pin, later)).to.deep.include({ pins: [PIN_ID], paused: false });
    expect(sendRequest(typed, A, later)).to.eql(NO_CONTROLS);
    expect(sendRequest(typed, later).marks).to.eql([
      createMark(later, "pin", PIN_ID),
      createMark(later, "pause"),
    ]);
    const fork = [A, pin, pause].map((step) => ({ ...step, id: `${step.id} copy` }));
    expect(sendRequest(typed, ...fork, later)).to.deep.include({ pins: [PIN_ID], paused: true });
  });
});
