import type { LogLevel } from "../../application/ports/reporter.js";
import { V2_RPC, createToast } from "../opencode/shared/tui-protocol.js";
import { toObject } from "../opencode/shared/json-guards.js";
import type { Tone } from "./row.js";
import { DIALOG_KEY_PRIORITY, type Command, type SelectOption, type TuiHost } from "./tui-host.js";

interface Location {
  readonly directory: string;
}

/** The subset of OpenCode 2's TUI context that DCP uses, declared here to avoid a dependency on its package. */
export interface V2TuiContext {
  readonly location: Location | undefined;
  readonly theme: {
    readonly text: {
      readonly base: unknown;
      readonly muted: unknown;
      readonly feedback: Record<"success" | "warning", { readonly base: unknown }>;
    };
  };
  readonly ui: {
    readonly router: { current(): { readonly sessionID?: string } };
    readonly toast: { show(toast: object): void };
    readonly dialog: {
      show(render: () => unknown): void;
      set(options: { size: "large" }): void;
      select(list: { title: string; options: readonly SelectOption[] }): Promise<string | undefined>;
    };
    slot(registration: { append: string; render(input: { sessionID: string }): unknown }): unknown;
  };
  readonly keymap: { layer(create: () => { mode: "global"; commands: object[]; priority?: number }): void };
  readonly data: {
    on(type: string, handler: (event: { data?: unknown; location?: Location }) => void): () => void;
    readonly session: { get(sessionId: string): { readonly location?: Location } | undefined };
    readonly location: { default(): Location };
  };
  readonly client: {
    rpc(definition: typeof V2_RPC): {
      send(input: object, options: { location: Location }): Promise<unknown>;
    };
  };
}

export class V2TuiHost implements TuiHost {
  private readonly subscriptions: (() => void)[] = [];

  constructor(private readonly context: V2TuiContext) {}

  getSessionId(): string | undefined {
    return this.context.ui.router.current().sessionID;
  }

  getColor(tone: Tone): unknown {
    const { base, muted, feedback } = this.context.theme.text;
    return { text: base, muted, good: feedback.success.base, warning: feedback.warning.base }[tone];
  }

  showToast(level: LogLevel, message: string): void {
    this.context.ui.toast.show(createToast(level, message));
  }

  addSidebar(render: (sessionId: () => string) => unknown): void {
    this.context.ui.slot({ append: "sidebar.content", render: (input) => render(() => input.sessionID) });
  }

  addCommands(commands: readonly Command[]): void {
    const layer = commands.map((command) => ({
      id: `opencode-dcp.${command.name}`,
      title: command.title,
      slash: { name: command.name },
      group: "DCP",
      palette: true,
      run: () => command.run(),
    }));
    // A keymap layer must be owned by a component.
    this.context.ui.slot({
      append: "app",
      render: () => this.context.keymap.layer(() => ({ mode: "global", commands: layer })),
    });
  }

  showDialog(render: () => unknown): void {
    this.context.ui.dialog.show(render);
    this.context.ui.dialog.set({ size: "large" });
  }

  showSelect(title: string, options: readonly SelectOption[], onSelect: (value: string) => void): void {
    void this.context.ui.dialog.select({ title, options }).then((value) => value && onSelect(value));
    this.context.ui.dialog.set({ size: "large" });
  }

  /** Needs no `onClose`: the host removes a keymap layer with the component that created it. */
  bindKeys(keys: Readonly<Record<string, () => void>>): void {
    const commands = Object.entries(keys).map(([bind, run]) => ({ bind, run }));
    this.context.keymap.layer(() => ({ mode: "global", commands, priority: DIALOG_KEY_PRIORITY }));
  }

  sendPacket(packet: string, sessionId: string | undefined): Promise<unknown> {
    return this.context.client.rpc(V2_RPC).send({ packet }, { location: this.getLocation(sessionId) });
  }

  onPacket(receive: (packet: unknown) => void): void {
    this.subscribe(`rpc.${V2_RPC.id}.packet`, ({ data, location }) => {
      // One server can host many projects, each with its own server plugin.
      if (location?.directory === this.getLocation(this.getSessionId()).directory)
        receive(toObject(data).packet);
    });
  }

  onReconnect(callback: () => void): void {
    // The server also reloads a project's plugins when they change, or after it has been idle.
    for (const type of ["server.connected", "plugin.updated"]) this.subscribe(type, callback);
  }

  /** Removes the event subscriptions. The host removes only slots and commands with their plugin. */
  close(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
  }

  private subscribe(...subscription: Parameters<V2TuiContext["data"]["on"]>): void {
    this.subscriptions.push(this.context.data.on(...subscription));
  }

  private getLocation(sessionId: string | undefined): Location {
    const { data, location } = this.context;
    const session = sessionId ? data.session.get(sessionId) : undefined;
    return session?.location ?? location ?? data.location.default();
  }
}
