// Stepping and playing.

import { declare } from "./commands.js";
import { $, onSubmit, options } from "./dom.js";
import { clockTime, goTo, imageAt, imageAtClockTime, onwards, screenAt, tileCount } from "./exam.js";
import { isReady, load } from "./pictures.js";
import { announceEnd } from "./seen.js";
import { turnSheet } from "./sheet.js";
import { lookAhead } from "./stage.js";
import { store, update, watch } from "./store.js";
import { clamp, number } from "./words.js";

const SPEEDS = [2, 5, 10, 15, 20, 30, 40, 60];
const MOVING = ["read", "search"];

let due = 0;
let request;

/** Playing waits for a late frame rather than dropping it. */
function tick(now) {
  if (!store.playing) return;
  request = requestAnimationFrame(tick);
  if (now < due) return;
  const next = onwards(store.image, store.playing, tileCount()).at(-1);
  if (next === undefined) return stopAtEnd(store.playing);
  if (!screenAt(next).every(isReady)) {
    load(screenAt(next)).catch(() => goTo(next)); // The stage then says what is wrong.
    return;
  }
  const interval = (1000 * tileCount()) / store.speed;
  due = Math.max(due, now - Math.min(interval, 34)) + interval;
  update({ image: next });
}

function stopAtEnd(direction) {
  update({ playing: 0 });
  if (direction > 0 && store.mode === "read") announceEnd();
}

function play(direction) {
  const view = store.view === "quad" ? "quad" : "single";
  update({ playing: store.playing === direction ? 0 : direction, view, heat: false, unmasked: false, notice: null });
}

function step(count) {
  if (store.view === "sheet") return turnSheet(Math.sign(count));
  const next = onwards(store.image, Math.sign(count), Math.abs(count) * tileCount()).at(-1);
  if (next === undefined) stopAtEnd(Math.sign(count));
  else goTo(next);
}

function changeSpeed(by) {
  update({ speed: SPEEDS[clamp(SPEEDS.indexOf(store.speed) + by, 0, SPEEDS.length - 1)] });
}

watch("playing", () => {
  cancelAnimationFrame(request);
  if (!store.playing) return;
  lookAhead(store.playing);
  due = 0;
  request = requestAnimationFrame(tick);
});

options(
  $("speed"),
  SPEEDS.map((speed) => [speed, `${speed} / s`]),
  store.speed,
);
$("speed").onchange = () => update({ speed: Number($("speed").value) });
watch("speed", () => ($("speed").value = store.speed));

onSubmit($("goto").firstElementChild, () => {
  const text = $("goto-place").value.replace(/[\s,]/g, "");
  const last = store.study.summary.source.source_frames - 1;
  const refuse = (reason) => ($("goto-error").textContent = reason);
  const arrive = (image) => {
    $("goto").close();
    goTo(image);
  };
  if (/^\d+$/.test(text) && Number(text) <= last) return arrive(imageAt(Number(text)));
  if (!/^\d+(:[0-5]\d){1,2}$/.test(text))
    return refuse(`Type a frame from 0 to ${number(last)}, or a time as HH:MM:SS.`);
  const [hours, minutes, seconds = 0] = text.split(":").map(Number);
  const image = imageAtClockTime(3600 * hours + 60 * minutes + seconds);
  if (image !== null) return arrive(image);
  const { duration_s: end } = store.study.summary.clock;
  const span = end === null ? "It has no clock." : `It runs from ${clockTime(0)} to ${clockTime(end)}.`;
  refuse(`No frame of this exam has that time. ${span}`);
});

const stepping = (back, forward, count, listed) => ({
  keys: [back, forward],
  shows: [back, forward],
  help: listed,
  modes: MOVING,
  repeats: true,
  run: (key) => step(key === back ? -count : count),
});

declare("Move", {
  play: {
    keys: ["Space"],
    help: "Play or pause",
    modes: MOVING,
    pressed: () => store.playing === 1,
    run: (key) => play((key && store.playing) || 1),
  },
  reverse: {
    keys: ["Shift+Space"],
    help: "Play backwards",
    modes: MOVING,
    run: () => play(-1),
    pressed: () => store.playing === -1,
  },
  speed: {
    keys: ["↑", "↓"],
    shows: ["↑", "↓"],
    help: "Faster, slower",
    modes: MOVING,
    run: (key) => changeSpeed(key === "↑" ? 1 : -1),
  },
  previous: {
    keys: ["←"],
    shows: ["←", "→"],
    help: "Step back",
    listed: "Step",
    modes: MOVING,
    repeats: true,
    run: () => step(-1),
  },
  next: { keys: ["→"], shows: [], help: "Step forward", modes: MOVING, repeats: true, run: () => step(1) },
  stride: stepping("Shift+←", "Shift+→", 10, "10 steps"),
  leap: stepping("PageUp", "PageDown", 100, "100 steps"),
  ends: {
    keys: ["Home", "End"],
    shows: ["Home", "End"],
    help: "Start, end",
    modes: MOVING,
    run: (key) => goTo(key === "Home" ? 0 : Infinity),
  },
  goto: {
    keys: ["G"],
    help: "Go to a frame or a time",
    modes: MOVING,
    run() {
      $("goto-place").value = $("goto-error").textContent = "";
      $("goto").showModal();
    },
  },
});
