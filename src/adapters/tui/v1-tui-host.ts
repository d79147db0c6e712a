import type { LogLevel } from "../../application/ports/reporter.js";
import { V1_EVENT, createV1Event, createToast } from "../opencode/shared/tui-protocol.js";
import { toObject, toNonEmptyString } from "../opencode/shared/json-guards.js";
import type { Tone } from "./row.js";
import { DIALOG_KEY_PRIORITY, type Command, type SelectOption, type TuiHost } from "./tui-host.js";

/** The subset of OpenCode 1's `TuiPluginApi` that DCP uses. The official type depends on the renderer's packages. */
export interface V1TuiApi {
  readonly lifecycle: { onDispose(callback: () => void): unknown };
  readonly route: { readonly current: { readonly params?: unknown } };
  readonly theme: { readonly current: Record<(typeof THEME_COLOR_KEYS)[Tone], unknown> };
  readonly slots: {
    register(plugin: {
      order: number;
      slots: { sidebar_content(context: unknown, properties: { session_id: string }): unknown };
    }): unknown;
  };
  readonly keymap: {
    registerLayer(layer: { commands?: object[]; bindings?: object[]; priority?: number }): () => void;
  };
  readonly ui: {
    toast(toast: object): void;
    readonly dialog: { replace(render: () => unknown): void; setSize(size: "large"): void; clear(): void };
    DialogSelect(list: {
      title: string;
      options: readonly SelectOption[];
      onSelect(option: SelectOption): void;
    }): unknown;
  };
  readonly client: { readonly tui: { publish(request: { body: object }): Promise<unknown> } };
  readonly event: { on(type: string, handler: (event: { properties: unknown }) => void): unknown };
}

const THEME_COLOR_KEYS = { text: "text", muted: "textMuted", good: "success", warning: "warning" } as const;

/** Places the section just below the host's "Context" section, whose order is 100. */
const SIDEBAR_ORDER = 110;

export class V1TuiHost implements TuiHost {
  constructor(private readonly api: V1TuiApi) {}

  getSessionId(): string | undefined {
    return toNonEmptyString(toObject(this.api.route.current.params).sessionID);
  }

  getColor(tone: Tone): unknown {
    return this.api.theme.current[THEME_COLOR_KEYS[tone]];
  }

  showToast(level: LogLevel, message: string): void {
    this.api.ui.toast(createToast(level, message));
  }

  addSidebar(render: (sessionId: () => string) => unknown): void {
    this.api.slots.register({
      order: SIDEBAR_ORDER,
      slots: { sidebar_content: (_context, properties) => render(() => properties.session_id) },
    });
  }

  addCommands(commands: readonly Command[]): void {
    this.api.keymap.registerLayer({
      commands: commands.map((command) => ({
        name: `opencode-dcp.${command.name}`,
        title: command.title,
        slashName: command.name,
        category: "DCP",
        namespace: "palette",
        run: () => command.run(),
      })),
    });
  }

  showDialog(render: () => unknown): void {
    this.api.ui.dialog.replace(render);
    this.api.ui.dialog.setSize("large");
  }

  showSelect(title: string, options: readonly SelectOption[], onSelected: (value: string) => void): void {
    const onSelect = ({ value }: SelectOption) => {
      this.api.ui.dialog.clear();
      onSelected(value);
    };
    this.showDialog(() => this.api.ui.DialogSelect({ title, options, onSelect }));
  }

  bindKeys(keys: Readonly<Record<string, () => void>>, onClose: (callback: () => void) => void): void {
    const bindings = Object.entries(keys).map(([key, cmd]) => ({ key, cmd }));
    onClose(this.api.keymap.registerLayer({ bindings, priority: DIALOG_KEY_PRIORITY }));
  }

  sendPacket(packet: string): Promise<unknown> {
    return this.api.client.tui.publish({ body: createV1Event(packet) });
  }

  onPacket(receive: (packet: unknown) => void): void {
    this.api.event.on(V1_EVENT, ({ properties }) => receive(toObject(properties).command));
  }

  onReconnect(callback: () => void): void {
    for (const type of ["server.connected", "server.instance.disposed"]) this.api.event.on(type, callback);
  }
}
