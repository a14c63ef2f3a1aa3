// The guided search: each answer halves the stretch in which a landmark can lie.

import { nextQuestion } from "./bisect.js";
import { declare } from "./commands.js";
import { LANDMARKS, ORGANS } from "./constants.js";
import { $, el, fill } from "./dom.js";
import { frameOf, goTo, imageAt } from "./exam.js";
import { landmarkToSettle, setLandmark, visibleLandmark } from "./landmarks.js";
import { tile } from "./pictures.js";
import { spread } from "./sheet.js";
import { modelHidden, store, update, watch } from "./store.js";
import { counted, number, words } from "./words.js";

const STRIP = 12;

// The landmark is one of the images from low to high. A `high` past the last image stands for "never reached".
let brackets = [];
let guess = null;

/** The chosen landmark, or else the first that is still to be confirmed. */
const sought = () => (store.chosen?.kind === "landmark" ? store.chosen.id : landmarkToSettle());

/** Where the model would look first: at its landmark, or at the end of the exam beyond which it places it. */
function modelsGuess(name) {
  const mark = visibleLandmark(name);
  if (mark) {
    const [from, to] = mark.interval.map((frame) => imageAt(frame));
    return { image: imageAt(mark.frame), spread: Math.max(4, (to - from) / 4) };
  }
  const image = { starts_beyond: 0, not_reached: store.lanes.count }[store.study.summary.landmarks_absent[name]];
  return modelHidden() || image === undefined ? null : { image, spread: 4 };
}

function start() {
  const name = sought();
  const place = LANDMARKS.indexOf(name);
  const confirmed = (names) =>
    names
      .map(visibleLandmark)
      .filter((mark) => mark?.confidence === "confirmed")
      .map((mark) => imageAt(mark.frame));
  const low = Math.max(-1, ...confirmed(LANDMARKS.slice(0, place))) + 1;
  const high = Math.min(store.lanes.count + 1, ...confirmed(LANDMARKS.slice(place + 1))) - 1;
  guess = modelsGuess(name);
  brackets = [[low, Math.max(low, high)]];
  const view = { view: "single", heat: false, unmasked: false, window: [0, store.lanes.count] };
  ask({ mode: "search", chosen: { kind: "landmark", id: name }, range: null, ...view });
}

function ask(also = {}) {
  const [low, high] = brackets.at(-1);
  const question = (from, to) => (from < to ? nextQuestion(from, to, store.lanes.count, guess) : from);
  const image = question(low, high);
  const likely =
    low < high ? [question(low, image), question(image + 1, high)].filter((one) => one < store.lanes.count) : [];
  goTo(image, { ...also, likely, bracket: [low, high] });
}

/** The answer is about the frame on screen, wherever the reader has stepped to. It overrules one that it contradicts. */
function answer(reached) {
  const [[low, high], [least, most], { image }] = [store.bracket, brackets[0], store];
  if (reached) brackets.push([image < low ? Math.min(least, image) : low, Math.min(high, image)]);
  else brackets.push([Math.max(low, image + 1), image >= high ? Math.max(most, image + 1) : high]);
  ask();
}

/** Every answer put the landmark before the exam's start, or after its end. */
function outside() {
  const [low, high] = store.bracket;
  return (high === 0 && store.image === 0) || (low === store.lanes.count && store.image === low - 1);
}

function accept() {
  const frame = outside() ? null : frameOf(store.image);
  stop();
  setLandmark(frame);
}

const stop = () => update({ mode: "read", bracket: null, playing: 0 });

function describe() {
  if (!store.bracket) return;
  const place = LANDMARKS.indexOf(store.chosen.id);
  const [earlier, organ] = [words(ORGANS[place]), words(ORGANS[place + 1])];
  const [low, high] = [store.bracket[0], Math.min(store.bracket[1], store.lanes.count - 1)];
  const left = high - low + 1;
  $("search-title").textContent = `Find the first ${organ} image`;
  $("search-before").textContent = place ? `${earlier} or earlier` : "mouth or oesophagus";
  $("search-after").textContent = place < 2 ? `${organ} or later` : organ;
  $("search-question").textContent =
    store.bracket[0] < store.bracket[1]
      ? `Is this frame before the capsule enters the ${organ}, or after? If you cannot tell, step to one nearby.`
      : high === 0
        ? `By your answers, the exam starts in the ${organ} or beyond it.`
        : left
          ? `By your answers, it is frame ${number(frameOf(low))}.`
          : `By your answers, the capsule never reaches the ${organ}.`;
  const answers = counted(brackets.length - 1, "answer");
  $("search-left").textContent =
    left > STRIP
      ? `${answers}; ${counted(left, "image")} left, among them:`
      : left > 1
        ? `${answers}. It is one of these: click it, or go on.`
        : `${answers}.`;
  fill(
    $("search-strip"),
    spread(left, STRIP).map((offset) =>
      Object.assign(
        tile(frameOf(low + offset), [number(frameOf(low + offset))], () => goTo(low + offset)),
        { image: low + offset },
      ),
    ),
  );
  follow();
}

function follow() {
  if (!store.bracket) return;
  for (const node of $("search-strip").children) node.classList.toggle("current", node.image === store.image);
  fill($("search-accept"), outside() ? "Not in this exam " : "It is this frame ", el("kbd", {}, "Enter"));
}

watch("bracket", describe);
watch("image", follow);

const modes = ["search"];
const answering = { modes, about: "frame", advances: true };
declare("Landmarks", {
  search: {
    keys: ["F"],
    help: "Find it by guided search",
    unless: () => !sought() && "Every landmark is confirmed. To find one again, click it first.",
    run: start,
  },
});
declare("Guided search", {
  before: { keys: ["B"], help: "This frame is before it", ...answering, run: () => answer(false) },
  after: { keys: ["A"], help: "This frame is at or after it", ...answering, run: () => answer(true) },
  "search-back": {
    keys: ["Backspace"],
    help: "Take an answer back",
    modes,
    unless: () => brackets.length < 2 && "There is no answer to take back.",
    run() {
      brackets.pop();
      ask();
    },
  },
  "search-accept": { keys: ["Enter"], help: "Confirm this frame", ...answering, run: accept },
  "search-stop": { keys: ["Esc"], help: "Cancel", modes, run: stop },
});
