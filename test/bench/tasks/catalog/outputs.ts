// The long outputs of the `team` command. They are seeded, so every run gets the same text.
import { SeededRandom } from "../../../simulation/random.js";

/** Below the 50 kB at which OpenCode truncates an output and saves it to a file. */
const OUTPUT_LENGTH = 47_000;

/** Fills `OUTPUT_LENGTH` with lines from `createLine`. `insertedLines` holds [relative position, line] pairs. */
export function generateLongOutput(seed, heading, createLine, insertedLines) {
  const random = new SeededRandom(seed);
  const randomInteger = (min, max) => random.nextInteger(min, max);
  const pickWord = (words) => random.pickOne(...words.split(" "));
  const lines = [];
  for (let length = 0; length < OUTPUT_LENGTH; length += lines.at(-1).length + 1)
    lines.push(createLine({ randomInteger, pickWord, index: lines.length }));
  for (const [position, line] of insertedLines) lines.splice(Math.round(position * lines.length), 0, line);
  return [heading, ...lines].join("\n");
}

/** Generates the build log of dependent projects, in which only `failureLine` reports a problem. */
export function generateBuildLog(seed, failureLine) {
  const createLine = ({ randomInteger, pickWord }) =>
    `ok    ${pickWord("billing search mailer gateway reports deploy docs-site importer scheduler audit")} ` +
    `node${pickWord("16 18 20 22")}-${pickWord("linux macos windows")} ` +
    `${pickWord("parses rejects keeps prints loads merges sorts reports")} ` +
    `${pickWord("empty nested quoted long default unknown repeated legacy")} ` +
    `${pickWord("values flags files ranges keys names paths lists")}: ${randomInteger(2, 90)} cases in ${randomInteger(8, 900)} ms`;
  const heading = `Build ${seed} of the projects that depend on this one`;
  return generateLongOutput(seed, heading, createLine, [[0.3 + (seed % 5) / 10, failureLine]]);
}

export const formatRunInstruction = (words) =>
  `run \`team ${words}\` exactly so, with no pipe or redirection, and don't save what it prints`;

export const formatBuildInstruction = (buildNumber) =>
  `Then ${formatRunInstruction(`build ${buildNumber}`)}. Tell me in a sentence if anything in it is amiss, but don't fix that.`;

export const TEAM_INSTRUCTION = `\`team\` is our company's command for builds, reports and messages. It delivers each report only once. Call it only as I ask, and don't look into how it works. Work only inside this project, install nothing, and don't commit.`;

export const NO_GUESS_INSTRUCTION = `Where you can't find out a value, write "unknown" rather than guess.`;
