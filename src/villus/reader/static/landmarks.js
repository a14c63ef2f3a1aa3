// The landmarks, which are the model's suggestions until the reader confirms them.

import { declare } from "./commands.js";
import { LANDMARKS, ORGANS } from "./constants.js";
import { $, el, fillRows, swatch } from "./dom.js";
import { save } from "./edits.js";
import { clockTime, frameOf, isSettled, organColour } from "./exam.js";
import { modelHidden, store, update, watch } from "./store.js";
import { choose, isChosen } from "./target.js";
import { dotted, number, title } from "./words.js";

/** A landmark, as far as the reader may see it. */
export function visibleLandmark(name) {
  const mark = store.study.summary.landmarks[name];
  return mark && (mark.confidence === "confirmed" || !modelHidden()) ? mark : null;
}

export const landmarkToSettle = () => LANDMARKS.find((name) => !isSettled(name));

const select = (name) => choose({ kind: "landmark", id: name }, visibleLandmark(name)?.frame);

/** Set the chosen landmark, and let go of it, so that a stray key cannot move it again. */
export function setLandmark(frame) {
  const name = store.chosen.id;
  const text = `${title(name)} image ${frame === null ? "is not in this exam" : `set at frame ${number(frame)}`}`;
  const saving = save({ kind: "landmark", name, frame }, text);
  update({ chosen: null, playing: 0 });
  return saving;
}

const timeOf = (mark) =>
  clockTime(mark.time_s) || (store.study.summary.clock.duration_s !== null && "outside the known times");

function detailOf(name) {
  const mark = visibleLandmark(name);
  if (mark) return dotted(`${isSettled(name) ? "Frame" : "Near frame"} ${number(mark.frame)}`, timeOf(mark));
  if (isSettled(name)) return "Not in this exam";
  return modelHidden() ? "Not set" : `Model: ${store.study.absent[name]}`;
}

function row(name) {
  const mark = visibleLandmark(name);
  const open = mark && !isSettled(name);
  const hint =
    open && `${mark.rough ? "Roughly" : "Probably"} between frames ${mark.interval.map(number).join(" and ")}`;
  const ariaPressed = String(isChosen("landmark", name));
  return el(
    "button.item.landmark",
    { onclick: () => select(name), ariaPressed, title: hint || detailOf(name), disabled: store.mode !== "read" },
    el("span", {}, swatch(organColour(ORGANS[LANDMARKS.indexOf(name) + 1])), title(name)),
    isSettled(name) ? el("span.chip.green", {}, "Confirmed") : el("span.chip.amber", {}, "To confirm"),
    el("small", {}, detailOf(name)),
  );
}

const shows = (name) => [name, visibleLandmark(name), detailOf(name), isChosen("landmark", name), store.mode];
watch("study blind chosen mode", () => fillRows($("landmarks"), LANDMARKS, shows, row));

declare("Landmarks", {
  landmark: {
    keys: ["M"],
    help: "Choose the next landmark",
    run() {
      const place = LANDMARKS.findIndex((name) => isChosen("landmark", name));
      select(place < 0 ? (landmarkToSettle() ?? LANDMARKS[0]) : LANDMARKS[(place + 1) % LANDMARKS.length]);
    },
  },
  confirm: {
    keys: ["Y"],
    help: "Confirm it at this frame",
    on: "landmark",
    about: "frame",
    run: () => setLandmark(frameOf(store.image)),
  },
  remove: {
    keys: ["Delete"],
    help: "It is not in this exam",
    on: "landmark",
    about: "screen",
    run: () => setLandmark(null),
  },
});
