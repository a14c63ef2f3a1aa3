// Questions about the open exam's images, and moving among them.

import { DAY_S, ROUNDING_S } from "./constants.js";
import { modelHidden, store, update } from "./store.js";
import { clamp, duration } from "./words.js";

/** The columns that the server's `lanes` writes. */
export function parseLanes(buffer, study) {
  const count = study.summary.frames;
  let offset = 0;
  const column = (Type, width = 1) => {
    const values = new Type(buffer, offset, count * width);
    offset += values.byteLength;
    return values;
  };
  return {
    count,
    frame: column(Uint32Array),
    time: column(Float32Array),
    track: column(Int16Array, 2),
    colour: column(Uint8Array, 3),
    event: column(Int8Array),
    basis: column(Uint8Array),
    flags: column(Uint8Array),
    bits: Object.fromEntries([...study.flags, ...study.paces].map((name, place) => [name, 1 << place])),
  };
}

/** The paces' bits follow the other flags, once the reader asks for a quick read. */
export function addPaces(lanes, buffer, study) {
  new Uint8Array(buffer).forEach((paces, image) => (lanes.flags[image] |= paces << study.flags.length));
  lanes.paced = true;
}

/** The first whole number from `low` to `high` of which `holds`, given that it holds from there on. */
export function firstWhere(low, high, holds) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export const frameOf = (image) => store.lanes.frame[image];
export const imageAt = (frame, lanes = store.lanes) =>
  Math.max(0, firstWhere(0, lanes.count, (image) => lanes.frame[image] > frame) - 1);
export const is = (flag, image) => (store.lanes.flags[image] & store.lanes.bits[flag]) !== 0;
/** Whether any of the frames that hold an image lies in a span. */
export const covers = (span, image) => span.start < (frameOf(image + 1) ?? Infinity) && frameOf(image) <= span.end;
export const organAt = (image) => store.study.summary.sections.find((run) => covers(run, image))?.organ;

/** Whether the reader has confirmed a landmark, or said that the exam lacks it. */
export function isSettled(name) {
  const { landmarks, landmarks_absent: absent } = store.study.summary;
  return landmarks[name]?.confidence === "confirmed" || absent[name] === "removed";
}

/** Whether the organ of these images is the reader's, and not only the model's. */
export const isSettledOrgan = (first, last = first) =>
  store.study.organ_confirmed.some(([start, end]) => start <= first && last <= end);

/** The part of the source's frame that the masked picture shows; null if the frame was not read. */
export const fieldAt = (frame) => store.study.fields.findLast(([start], place) => start <= frame || !place)[1];

export const organColour = (organ) => store.study.colours.organs[organ ?? ""];
export const eventColour = (event) => store.study.colours.events[event] ?? "#9aa5b1";

/** What the exam's own clock read at its first image. */
export const clockStart = () => store.study.summary.clock.start_s;

/** Seconds from the first image as the exam's clock shows them, HH:MM:SS; nothing if they are not known. */
export function clockTime(seconds) {
  if (!Number.isFinite(seconds)) return "";
  const shown = seconds + clockStart() + ROUNDING_S;
  return duration(clockStart() ? shown % DAY_S : shown).padStart(8, "0");
}

/** The first image taken at or after these seconds from the start; null outside the clock's readings. */
export function imageAtTime(seconds) {
  const { time } = store.lanes;
  const first = time.findIndex(Number.isFinite);
  const last = time.findLastIndex(Number.isFinite);
  if (first < 0 || seconds <= -1 || seconds - ROUNDING_S > time[last]) return null;
  return firstWhere(first, last, (image) => time[image] >= seconds - ROUNDING_S);
}

/** The same for a time on the exam's own clock, which may pass midnight. */
export const imageAtClockTime = (seconds) =>
  imageAtTime(seconds - clockStart()) ?? (clockStart() ? imageAtTime(seconds + DAY_S - (clockStart() % DAY_S)) : null);

export const skimming = () => store.quick && store.mode === "read" && !modelHidden();
export const showsSheet = () => store.view === "sheet" || store.view === "similar";
export const tileCount = () => (store.view === "quad" ? 4 : 1);

/** Up to `count` images after `image` (or before it, going by -1), less those that a quick read skips. */
export function onwards(image, direction, count) {
  const images = [];
  const wanted = skimming() && store.lanes.bits[store.pace];
  for (
    let next = image + direction;
    images.length < count && next >= 0 && next < store.lanes.count;
    next += direction
  ) {
    if (!wanted || store.lanes.flags[next] & wanted) images.push(next);
  }
  return images;
}

/** The images that are on screen when the cursor is at `image`. */
export const screenAt = (image) => [image, ...onwards(image, 1, tileCount() - 1)];

/** Stop, and show this image. */
export function goTo(image, also = {}) {
  const view = showsSheet() ? "single" : store.view;
  update({ playing: 0, view, likely: [], notice: null, ...also, image: clamp(image, 0, store.lanes.count - 1) });
}

export const goToFrame = (frame, also) => goTo(imageAt(frame), also);
