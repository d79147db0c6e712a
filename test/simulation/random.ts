import { uniformFloat64 } from "pure-rand/distribution/uniformFloat64";
import { mersenne } from "pure-rand/generator/mersenne";

/** A deterministic random number generator. */
export class SeededRandom {
  #generator;

  constructor(seed) {
    this.#generator = mersenne(seed);
  }

  nextFloat(min, max) {
    return min + uniformFloat64(this.#generator) * (max - min);
  }

  nextInteger(min, max) {
    return Math.floor(this.nextFloat(min, max + 1));
  }

  /** Returns an integer from `min` to `max` with a log-uniform distribution. */
  nextLogUniform(min, max) {
    return Math.round(min * (max / min) ** this.nextFloat(0, 1));
  }

  nextBoolean(probability) {
    return this.nextFloat(0, 1) < probability;
  }

  pickOne(...choices) {
    return choices[this.nextInteger(0, choices.length - 1)];
  }

  /** Returns a key of `weights` with probability proportional to its value. */
  pickWeighted(weights) {
    const entries = Object.entries(weights);
    const total = entries.reduce((sum, [, weight]) => sum + weight, 0);
    let remainingWeight = this.nextFloat(0, total);
    return entries.find(([, weight]) => (remainingWeight -= weight) < 0)[0];
  }
}
