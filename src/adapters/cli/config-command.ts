import type { LoadedSettings } from "../../application/settings/loaded-settings.js";
import { PROFILE_DEFAULTS } from "../../domain/settings/settings.js";
import { OVERRIDE_SCOPES } from "../../domain/settings/settings-override.js";
import { renderTextTable } from "../report/text-report.js";
import { replaceControlCharacters } from "../text/plain-text.js";

/** Prints the effective settings with their sources and notices. Returns false if any notice is an error. */
export function printSettings(loaded: LoadedSettings): boolean {
  const { settings, sources, overrides, notices } = loaded;
  const describeDefaultSource = (key: string) =>
    key in PROFILE_DEFAULTS[settings.profile] ? `${settings.profile} profile` : "default";
  const rows = Object.entries(settings).map(([key, value]) => [
    key,
    JSON.stringify(value),
    sources.get(key) ?? describeDefaultSource(key),
  ]);
  for (const scope of OVERRIDE_SCOPES)
    if (loaded.listOverrides(scope).length === 0) rows.push([scope, "{}", "default"]);
  printTable(["Setting", "Value", "From"], rows);

  const overrideRows = overrides.flatMap(({ scope, pattern, values, source }) =>
    Object.entries(values).map(([key, value]) => [scope, pattern, key, JSON.stringify(value), source]),
  );
  if (overrideRows.length > 0) {
    console.log("For matching models and agents these override the settings above, from top to bottom:");
    printTable(["For", "Matching", "Setting", "Value", "From"], overrideRows);
  }

  console.log("Options on the plugin's entry in opencode.json apply too, but are not shown here.");
  for (const { severity, message } of notices) console.log(`${severity}: ${message}`);
  return notices.every(({ severity }) => severity !== "error");
}

function printTable(header: string[], rows: string[][]): void {
  const printableRows = rows.map((cells) => cells.map(replaceControlCharacters));
  console.log(renderTextTable(header, printableRows, "left"));
}
