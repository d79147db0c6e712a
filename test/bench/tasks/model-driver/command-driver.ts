import { exec } from "node:child_process";
import { promisify } from "node:util";
import { parseReply, REPLY_FORMAT } from "./reply-text.js";
import { formatRequest } from "./request-text.js";

const MAX_ATTEMPTS = 3;

/** Gets replies from a shell command, which reads each complete request on stdin and prints the reply. */
export class CommandDriver {
  #abortController = new AbortController();

  constructor(command, recordExchange) {
    Object.assign(this, { command, recordExchange });
  }

  async generateReply(request) {
    let prompt = `Write the assistant's next reply to the request below. ${REPLY_FORMAT}\n\n${formatRequest(request)}\n`;
    for (let attempt = 1; ; attempt += 1) {
      const running = promisify(exec)(this.command, { signal: this.#abortController.signal });
      running.child.stdin.on("error", () => {}).end(prompt);
      const { stdout } = await running;
      this.recordExchange(prompt, stdout);
      try {
        return parseReply(stdout, request.tools);
      } catch (error) {
        if (attempt === MAX_ATTEMPTS) throw new Error(`the command's reply can't be used: ${error.message}`);
        prompt += `\nAn earlier attempt at this reply could not be used: ${error.message}.\n`;
      }
    }
  }

  close() {
    this.#abortController.abort();
  }
}
