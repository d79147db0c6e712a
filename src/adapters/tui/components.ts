import { toSingleLine, replaceControlCharacters, toPrintableLines } from "../text/plain-text.js";
import { jsx, onCleanup, useTerminalDimensions, createEffect, createSignal, on } from "./host-modules.js";
import type { Row } from "./row.js";
import type { TuiHost } from "./tui-host.js";
import type { LogSearch } from "./log-search.js";
import { Dashboard } from "./dashboard.js";

/** The lines that the host uses for a dialog's padding and title. */
const DIALOG_FRAME_LINES = 5;
const SEARCH_FIELD_LINES = 2;

function renderRows(getRows: () => readonly Row[], host: TuiHost, paddingRight?: number): unknown {
  return jsx("box", {
    ...(paddingRight && { paddingRight }),
    get children() {
      return getRows().map((row) => renderRow(row, host));
    },
  });
}

/** Renders a scrollable dialog, with a field for `search` if given. The host places it a quarter of the way down, and closes it on Escape. */
function renderDialog(
  text: string,
  getRows: () => readonly Row[],
  host: TuiHost,
  search?: LogSearch,
): unknown {
  const getScreenSize = useTerminalDimensions();
  const frameLines = DIALOG_FRAME_LINES + (search ? SEARCH_FIELD_LINES : 0);
  const getHeight = () => Math.max(1, Math.floor(getScreenSize().height * 0.75) - frameLines);
  const title = jsx("box", {
    flexDirection: "row",
    justifyContent: "space-between",
    children: [
      renderRow({ text, isHeading: true }, host),
      renderRow({ text: "↑↓ scroll   esc close", tone: "muted" }, host),
    ],
  });
  const body = jsx("scrollbox", {
    get verticalScrollbarOptions() {
      return { trackOptions: { foregroundColor: host.getColor("muted"), backgroundColor: "transparent" } };
    },
    get height() {
      return getHeight();
    },
    children: renderRows(getRows, host, 1),
  });
  const scrollBy = (lineCount: number) =>
    search?.isActive ? search.moveSelection(lineCount) : body.scrollBy(lineCount);
  const keys = {
    up: () => scrollBy(-1),
    down: () => scrollBy(1),
    pageup: () => scrollBy(-getHeight()),
    pagedown: () => scrollBy(getHeight()),
    home: () => scrollBy(-body.scrollHeight),
    end: () => scrollBy(body.scrollHeight),
    ...(search && { return: () => search.togglePin() }),
  };
  host.bindKeys(keys, onCleanup);
  const field = search
    ? [
        renderSearchField(host, (value) => {
          body.scrollBy(-body.scrollHeight);
          search.setText(value);
        }),
      ]
    : [];
  return jsx("box", {
    paddingLeft: 2,
    paddingRight: 2,
    paddingBottom: 1,
    gap: 1,
    children: [title, ...field, body],
  });
}

function renderSearchField(host: TuiHost, onInput: (text: string) => void): unknown {
  const [textColor, placeholderColor] = [host.getColor("text"), host.getColor("muted")];
  const field = jsx("input", {
    placeholder: "Type to search the whole session",
    placeholderColor,
    textColor,
    focusedTextColor: textColor,
    cursorColor: textColor,
    onInput,
  });
  // The host takes the focus from the prompt as it opens the dialog, which is after this renders.
  const timer = setTimeout(() => field.focus(), 1);
  onCleanup(() => clearTimeout(timer));
  return field;
}

/** Renders one row. All text passes through here, so no escape sequence reaches the terminal. */
function renderRow({ text, tone = "text", isHeading, cells }: Row, host: TuiHost): unknown {
  const renderText = (content: string, layout: object) =>
    jsx("text", {
      ...layout,
      get fg() {
        return host.getColor(tone);
      },
      children: isHeading ? jsx("b", { children: content }) : content,
    });
  if (!cells) return renderText(toPrintableLines(text), { flexShrink: 0 });
  const truncatedLayout = { flexGrow: 1, flexBasis: 0, minWidth: 0, wrapMode: "none", truncate: true };
  return jsx("box", {
    flexDirection: "row",
    flexShrink: 0,
    gap: 2,
    children: [
      renderText(toSingleLine(text), truncatedLayout),
      renderText(replaceControlCharacters(cells.join("  ")), { flexShrink: 0, wrapMode: "none" }),
    ],
  });
}

/** Adds the sidebar and the commands to `host`. Returns the cleanup function. */
export function mountTui(host: TuiHost): () => void {
  const [track, redraw] = createSignal(undefined, { equals: false });
  const makeReactive = (getRows: () => Row[]) => () => {
    track();
    return getRows();
  };

  const dashboard = new Dashboard(host, {
    redraw,
    open: (title, getRows, search) =>
      host.showDialog(() => renderDialog(title, makeReactive(getRows), host, search)),
  });
  host.addCommands(dashboard.createCommands());
  host.addSidebar((sessionId) => {
    createEffect(on(sessionId, (shownSessionId) => dashboard.watchSession(shownSessionId)));
    const getRows = makeReactive(() => dashboard.getSidebarRows(sessionId()));
    return renderRows(getRows, host);
  });
  return () => dashboard.close();
}
