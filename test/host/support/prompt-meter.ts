import { imageSize } from "image-size";

/** Counts a provider's tokens. The cached tokens are the common prefix with the last accepted request. */
export class PromptMeter {
  #previous = [];

  constructor({ route, bytesPerToken, thinkingTokens }) {
    Object.assign(this, { route, bytesPerToken, thinkingTokens });
  }

  countTokens(text) {
    return Math.ceil(Buffer.byteLength(text) / this.bytesPerToken);
  }

  /** Measures `pieces`. Call the returned `commitToCache` if the request is accepted. */
  measure(pieces) {
    const measured = pieces.map((piece) => this.#measurePiece(piece));
    const sumField = (key, count) => measured.slice(0, count).reduce((sum, piece) => sum + piece[key], 0);
    const firstChangedIndex = this.#previous.findIndex(
      ({ bytes }, index) => bytes !== measured[index]?.bytes,
    );
    return {
      tokens: sumField("tokens"),
      images: sumField("images"),
      cachedTokens: sumField("tokens", firstChangedIndex < 0 ? this.#previous.length : firstChangedIndex),
      extendsPrevious: firstChangedIndex < 0,
      commitToCache: () => (this.#previous = measured),
    };
  }

  #measurePiece({ wire, thoughts = [] }) {
    const images = [];
    const withoutImages = JSON.stringify(wire, (_key, value) => {
      const image = value && this.route.extractImage(value);
      if (!image) return value;
      images.push(this.route.countImageTokens(imageSize(Buffer.from(image, "base64"))));
      return undefined;
    });
    const nonTextTokens = images.reduce((sum, tokens) => sum + tokens, thoughts.length * this.thinkingTokens);
    return {
      bytes: JSON.stringify([wire, thoughts]),
      tokens: this.countTokens(withoutImages ?? "") + nonTextTokens,
      images: images.length,
    };
  }
}
