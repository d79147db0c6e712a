import { createHash } from "node:crypto";
import { PNG } from "pngjs";

const NOISE_BYTES = 60_000;

/** Creates a PNG with a band of noise, so that its base64 length far exceeds its billed token count. */
export function createScreenshot(label = "", size = { width: 1_280, height: 800 }) {
  const image = new PNG(size);
  image.data.fill(255);
  createHash("shake256", { outputLength: NOISE_BYTES }).update(label).digest().copy(image.data);
  return PNG.sync.write(image, { filterType: 0 });
}
