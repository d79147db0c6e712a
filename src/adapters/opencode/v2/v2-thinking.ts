import { toObject, toObjectArray, type JsonObject } from "../shared/json-guards.js";

// Claude rejects thinking blocks whose prefix has changed, unless the request enables `drop_block`.

const SUPPORTED_ROUTE = /(?:anthropic(?:-compatible)?|messages)$/;
/** For these model ids the host enables `drop_block` itself. */
const VERSIONED_MODEL_ID = /(?:^|[./])claude-[a-z]+-\d/i;

/** Enables `drop_block` in `event` for catalog `entry`, unless the user set it or thinking is off, where it is rejected. */
export function enableThinkingDrop(event: JsonObject, entry: JsonObject): void {
  if (!SUPPORTED_ROUTE.test(String(entry.package)) || VERSIONED_MODEL_ID.test(String(entry.modelID))) return;
  if (toObject(entry.compatibility).supportsThinkingBlockBinding !== undefined) return;

  const variantId = toObject(event.model).variant;
  const variant = toObjectArray([entry.variants].flat()).find(({ id }) => id === variantId) ?? {};
  // The host merges these, in ascending precedence.
  const layers = [entry.settings, variant.settings, event.options, entry.body, variant.body];
  const thinking: JsonObject = { type: "adaptive" };
  for (const layer of layers) Object.assign(thinking, toObject(layer).thinking);
  if ("block_binding" in thinking || !["adaptive", "enabled"].includes(String(thinking.type))) return;
  const block_binding = { prefix_mismatch_behavior: "drop_block" };
  toObject(event.options).thinking = { ...thinking, block_binding };
}
