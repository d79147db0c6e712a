// OpenCode provides these modules at run time. Their package depends on a native renderer and Babel, so the subset
// that DCP uses is declared here.
declare module "@opentui/solid/jsx-runtime" {
  /** A property with a getter is evaluated again whenever a signal that it reads changes. */
  export function jsx(tag: "box" | "text" | "b", properties: object): unknown;
  export function jsx(tag: "input", properties: object): { focus(): void };
  export function jsx(
    tag: "scrollbox",
    properties: object,
  ): { scrollBy(lines: number): void; scrollHeight: number };
}

declare module "@opentui/solid" {
  export function useTerminalDimensions(): () => { readonly width: number; readonly height: number };
}
