import { createInterface } from "node:readline";
import { InvalidArgumentError } from "commander";

export const parseList = (text) => text.split(",");

export function parsePositiveInteger(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a positive integer.");
  return Number(text);
}

export async function confirmStart() {
  process.stdout.write("Start? [y/N] ");
  for await (const line of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(line.trim());
  return false;
}
