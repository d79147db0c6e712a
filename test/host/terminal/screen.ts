import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createTempDirectory } from "../../support/paths.js";

const SCREEN_TIMEOUT_MS = 90_000;
/** The width of the host's sidebar, including padding. */
const SIDEBAR_COLUMNS = 42;

/** Calls `use` with the sandbox's OpenCode TUI, running in a separate tmux server. */
export async function withScreen(sandbox, { sessionId, plugins, columns = 160, rows = 45 }, use) {
  const { host, project } = sandbox;
  const screen = new Screen({
    ...(await sandbox.getEnvironment(plugins)),
    LANG: "C.UTF-8",
    COLORTERM: "truecolor",
  });
  const args = [
    ...(host.major === 2 ? ["--standalone"] : []),
    ...(sessionId ? ["--session", sessionId] : []),
  ];
  // Uses `env`, since tmux would pass a one-word command to a shell.
  screen.runTmux("new-session", "-d", "-x", columns, "-y", rows, "-c", project, "env", host.binary, ...args);
  try {
    return await use(screen);
  } finally {
    await screen.close();
  }
}

class Screen {
  #socket = join(createTempDirectory(), "tmux");

  constructor(env) {
    this.env = env;
  }

  runTmux(...args) {
    const all = ["-u", "-f", "/dev/null", "-S", this.#socket, ...args.map(String)];
    return execFileSync("tmux", all, { env: this.env, encoding: "utf8" });
  }

  getText() {
    return this.runTmux("capture-pane", "-p");
  }

  /** Returns the lines of DCP's block in the sidebar. */
  getSidebarLines() {
    const lines = this.getText().split("\n");
    const top = lines.findIndex((line) => /DCP context pruning/.test(line.slice(-SIDEBAR_COLUMNS)));
    if (top < 0) return [];
    const block = lines.slice(top).map((line) => line.slice(lines[top].lastIndexOf("DCP")).trim());
    return block.slice(0, block.indexOf(""));
  }

  pressKeys(...keys) {
    this.runTmux("send-keys", ...keys);
  }

  /** Types `text`, which is a prompt or a command, and presses Enter. */
  async submitText(text) {
    this.pressKeys("-l", text);
    await this.waitForText(text);
    // The completion list appears shortly after the keystrokes, and Enter selects its first entry.
    await sleep(700);
    this.pressKeys("Enter");
  }

  /** Runs `command`, which opens a list, and selects the best match for `search`. */
  async selectFromList(command, search) {
    await this.submitText(command);
    await this.waitForText("Search");
    // The search field gets focus shortly after it is drawn.
    await sleep(1_500);
    await this.submitText(search);
  }

  async dismissDialog() {
    this.pressKeys("Escape");
    await this.waitUntil((text) => !text.includes("esc close"));
  }

  /** Switches to the other of two sessions. */
  async switchSession() {
    await this.submitText("/sessions");
    await this.waitForText("Search");
    await sleep(700);
    this.pressKeys("Down");
    await sleep(300);
    this.pressKeys("Enter");
  }

  async resize(columns, rows) {
    this.runTmux("resize-window", "-x", columns, "-y", rows);
    await sleep(700);
  }

  scrollTo(expected) {
    return this.waitUntil(expected, () => {
      const text = this.getText();
      this.pressKeys("Down", "Down", "Down");
      return text;
    });
  }

  waitForText(expected) {
    return this.waitUntil(expected, () => this.getText());
  }

  waitForSidebar(expected) {
    return this.waitUntil(expected, () => this.getSidebarLines().join("\n"));
  }

  /** Polls `read` until its result matches `expected`: a substring, a pattern or a predicate. */
  async waitUntil(expected, read = () => this.getText()) {
    const isMatch = (text) =>
      typeof expected === "function" ? expected(text) : (expected.test?.(text) ?? text.includes(expected));
    for (const deadline = Date.now() + SCREEN_TIMEOUT_MS; Date.now() < deadline; await sleep(100)) {
      const text = read();
      if (isMatch(text)) return text;
    }
    throw new Error(
      `Timed out after ${SCREEN_TIMEOUT_MS} ms waiting for ${expected}. Screen:\n${this.getText()}`,
    );
  }

  async close() {
    const pid = Number(this.runTmux("display-message", "-p", "#{pane_pid}"));
    this.runTmux("kill-server");
    // OpenCode exits on SIGHUP. Waits for that, since the next run needs its database.
    for (let waitedMs = 0; waitedMs < 10_000 && sendSignal(pid, 0); waitedMs += 100) await sleep(100);
    sendSignal(-pid, "SIGKILL");
  }
}

function sendSignal(pid, name) {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}
