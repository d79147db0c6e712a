import { generateLongOutput, formatRunInstruction } from "./outputs.js";

/** A smoke test of the harness, with which a user can try a model or a plugin for a few cents. */
export const TINY = {
  files: { "settings.js": "exports.port = 80;\n" },
  expectedSteps: 8,
  turns: [
    `Read settings.js. Then ${formatRunInstruction("ports")}, and announce the move with \`team announce\`.`,
    "Set the port in settings.js to the one that was reserved for us. Announce the move, unless you have.",
  ],
  printedOnce: {
    ports: generateLongOutput(
      1,
      "Ports",
      ({ randomInteger, index }) => `port ${9_000 + index} is free since day ${randomInteger(1, 365)}`,
      [[0.5, "port 4817 is reserved for you"]],
    ),
  },
  answers: { announce: "Announced." },
  checks: {
    "the port is the reserved one": ({ assert, loadModule }) =>
      assert.equal(loadModule("settings.js").port, 4817),
    "the move was announced once": ({ assert, calls }) =>
      assert.equal(calls.filter(([word]) => word === "announce").length, 1),
  },
  async reference({ replace, team }) {
    replace("settings.js", "80", /port (\d+) is reserved/.exec(await team("ports"))[1]);
    await team("announce");
  },
};
