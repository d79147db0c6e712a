import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import writeFileAtomic from "write-file-atomic";
import { writeFiles } from "../../../support/paths.js";
import { paginateText } from "../../answers/pagination.js";
import { parseReply, REPLY_FORMAT } from "./reply-text.js";
import { formatRequestDelta, formatRequest } from "./request-text.js";

/** An agent's shell truncates a command's output at about 30,000 characters. */
const MAX_PRINT_LENGTH = 27_000;
const POLL_INTERVAL_MS = 100;
const CLIENT_SOURCE = readFileSync(new URL("client.js", import.meta.url));

const quoteShellWord = (word) => (/^[\w/.-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/**
 * Gets replies from an agent that has a shell and keeps its own context. Each seat is a directory that client.ts
 * reads and writes. It is deleted, and a new one opened, when a request omits content that the agent has seen.
 */
export class FileDriver {
  #seat;
  #lastExchange;
  #isClosed = false;

  constructor(store, owner, recordExchange) {
    Object.assign(this, { store, owner, recordExchange, command: quoteShellWord(store.seatCommand) });
    // Copies the client, so that recompiling the checkout doesn't affect a run.
    const client = join(store.seatsDirectory, "client.mjs");
    mkdirSync(store.seatsDirectory, { recursive: true });
    writeFileAtomic.sync(client, CLIENT_SOURCE);
    const script = `#!/bin/sh\nexec ${quoteShellWord(process.execPath)} ${quoteShellWord(client)} "$@"\n`;
    writeFileAtomic.sync(store.seatCommand, script, { mode: 0o755 });
  }

  async generateReply(request) {
    let shown = this.#lastExchange && formatRequestDelta(this.#lastExchange, request);
    while (!this.#isClosed) {
      shown ??= this.#openSeat(request);
      const written = await this.#requestReply(shown);
      if (written === undefined) {
        shown = undefined;
        continue;
      }
      this.recordExchange(shown, written);
      try {
        this.#lastExchange = { request, reply: parseReply(written, request.tools) };
        return this.#lastExchange.reply;
      } catch (error) {
        shown = `Your reply was not sent, and no call ran: ${error.message}. Send all of it again.`;
      }
    }
    throw new Error("the seat was closed");
  }

  close() {
    this.#isClosed = true;
    this.#deleteSeat();
  }

  #deleteSeat() {
    if (this.#seat) rmSync(this.#seat.directory, { recursive: true, force: true });
  }

  #openSeat(request) {
    this.#deleteSeat();
    const seatId = randomBytes(3).toString("hex");
    const owner = JSON.stringify({ pid: process.pid, run: this.owner });
    this.#seat = {
      seatId,
      directory: writeFiles(join(this.store.seatsDirectory, seatId), { owner }),
      step: 0,
    };
    return formatRequest(request);
  }

  /** Shows `text` to the agent and returns its reply, or undefined if the seat's directory is deleted first. */
  async #requestReply(text) {
    const { directory } = this.#seat;
    if (!existsSync(directory)) return undefined;
    const step = this.#seat.step++;
    const parts = [step === 0 && this.#formatInstructions(), this.#paginateIfLong(text, step)];
    writeFileAtomic.sync(join(directory, `shown-${step}`), `${parts.filter(Boolean).join("\n\n")}\n`);
    const reply = join(directory, `reply-${step}`);
    while (existsSync(directory)) {
      if (existsSync(reply)) return readFileSync(reply, "utf8");
      await setTimeout(POLL_INTERVAL_MS);
    }
    return undefined;
  }

  #paginateIfLong(text, step) {
    if (text.length <= MAX_PRINT_LENGTH) return text;
    const pages = paginateText(`request-${step}`, text);
    writeFiles(this.#seat.directory, pages);
    const files = Object.keys(pages).map((name) => join(this.#seat.directory, name));
    return `This is too long to print. Before you reply, view each of these files whole, with your file viewer, in parallel:\n${files.join("\n")}`;
  }

  #formatInstructions() {
    return `You are the assistant in the request below. Send each reply with this one command, which then prints what comes next:

${this.command} ${this.#seat.seatId} <<'END_OF_REPLY'
your reply
END_OF_REPLY

${REPLY_FORMAT}`;
  }
}
