// Imported first: it loads the polyfill that decorators need.
import { bindEngine } from "./engine.js";

import { ConversationReplayer } from "../application/replay/conversation-replayer.js";

export function createReplayer(outputCap: number): ConversationReplayer {
  return new ConversationReplayer(({ modelInfo, ...parts }) =>
    bindEngine({ ...parts, outputCap, catalog: { getModelInfo: () => Promise.resolve(modelInfo) } }),
  );
}
