// Mocha ends a parallel worker before Node has written its coverage, so each worker saves it after each file.
import { takeCoverage } from "node:v8";

export const mochaHooks = { afterAll: () => takeCoverage() };
