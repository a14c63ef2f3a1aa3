// Where an episode or a finding lies, in words.

import { clockTime, imageAt, isSettledOrgan } from "./exam.js";
import { modelHidden } from "./store.js";
import { dotted, percentDown, title } from "./words.js";

/** An organ that rests on the model's word has a question mark, and is left out of a blind reading. */
export function placeOf({ time_s: seconds, organ, tertile, transit_share: share, frame, best_frame: best }) {
  const settled = isSettledOrgan(imageAt(frame ?? best));
  if (!organ || (modelHidden() && !settled)) return clockTime(seconds);
  return dotted(
    clockTime(seconds),
    title(organ) + (settled ? "" : "?"),
    tertile && `tertile ${tertile}`,
    share !== null && `${percentDown(share)} of transit`,
  );
}
