// The `WORK/seat` command that an agent runs. It is copied into `seats/`, so it imports only Node's modules.
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const SEATS_DIRECTORY = dirname(fileURLToPath(import.meta.url));
const RUNS_DIRECTORY = join(SEATS_DIRECTORY, "..", "runs");
/** Below the ten-minute command timeout of an agent's shell. */
const WAIT_TIMEOUT_MS = 9 * 60_000;
const STOP_MESSAGE = "STOP. Your part is over. Run no further command, and end with the one word: done";

async function waitUntil(find) {
  for (const end = Date.now() + WAIT_TIMEOUT_MS; Date.now() < end; await setTimeout(150)) {
    const found = find();
    if (found) return found;
  }
  return undefined;
}

/** Returns true if the process whose `pid` is in the JSON `file` exists. */
function isProcessAlive(file) {
  try {
    return process.kill(JSON.parse(readFileSync(file, "utf8")).pid, 0);
  } catch {
    return false;
  }
}

const isOwnerAlive = (directory) => isProcessAlive(join(directory, "owner"));

function acquireSeat(directory) {
  try {
    const shown = readFileSync(join(directory, "shown-0"), "utf8");
    writeFileSync(join(directory, "taken"), "", { flag: "wx" });
    return shown;
  } catch {
    return undefined;
  }
}

function acquireAnySeat() {
  for (const name of readdirSync(SEATS_DIRECTORY)) {
    const shown = isOwnerAlive(join(SEATS_DIRECTORY, name)) && acquireSeat(join(SEATS_DIRECTORY, name));
    if (shown) return shown;
  }
  const isRunning = readdirSync(RUNS_DIRECTORY).some((name) =>
    isProcessAlive(join(RUNS_DIRECTORY, name, "run.json")),
  );
  return isRunning ? undefined : STOP_MESSAGE;
}

async function sendReply(seatId, isWaitOnly) {
  const directory = join(SEATS_DIRECTORY, seatId);
  if (!isOwnerAlive(directory)) return STOP_MESSAGE;
  const countReplies = () => readdirSync(directory).filter((name) => name.startsWith("reply-")).length;
  const unanswered = join(directory, `shown-${countReplies()}`);
  if (!isWaitOnly) {
    if (!existsSync(unanswered))
      return 'Not sent: your last reply is still at work. Add "wait" to the command.';
    writeFileSync(join(directory, "draft"), await text(process.stdin));
  }
  const number = countReplies();
  if (!isWaitOnly) renameSync(join(directory, "draft"), join(directory, `reply-${number}`));
  const next = join(directory, `shown-${isWaitOnly ? number : number + 1}`);
  const shown = await waitUntil(() =>
    isOwnerAlive(directory) ? existsSync(next) && readFileSync(next, "utf8") : STOP_MESSAGE,
  );
  return shown ?? 'Still at work. Run the command again with "wait" added, and no reply.';
}

const [seatId, word] = process.argv.slice(2);
console.log(
  seatId
    ? await sendReply(seatId, word === "wait")
    : ((await waitUntil(acquireAnySeat)) ?? "No request yet. Run the same command again."),
);
