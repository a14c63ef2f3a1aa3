// Which frame a guided search asks about next.

import { firstWhere } from "./exam.js";

// The share of belief that goes to the model's guess. A wrong guess then costs half a question.
const TRUST = 0.3;

/**
 * The image that halves the belief that the landmark lies from `low` to `high`, of `count` images.
 * `guess` is the model's {image, spread}, if it has one.
 */
export function nextQuestion(low, high, count, guess) {
  const near = (image) => (guess ? Math.atan((image - guess.image) / guess.spread) / Math.PI : 0);
  const belief = (image) => ((1 - TRUST) * image) / count + TRUST * near(image);
  const half = (belief(low - 0.5) + belief(high + 0.5)) / 2;
  return firstWhere(low, high - 1, (image) => belief(image + 1) >= half);
}
