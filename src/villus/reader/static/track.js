// The capsule's track, where the recorder gave one.

import { NO_POINT } from "./constants.js";
import { $ } from "./dom.js";
import { organAt, organColour } from "./exam.js";
import { modelHidden, store, watch } from "./store.js";

const POINTS = 1500;

const canvas = $("track");
const path = new OffscreenCanvas(canvas.width, canvas.height);

function pointAt(image) {
  const [x, y] = store.lanes.track.subarray(2 * image, 2 * image + 2);
  const half = canvas.width / 2;
  return x === NO_POINT ? null : [half + (0.88 * half * x) / 32767, half - (0.88 * half * y) / 32767];
}

function drawPath() {
  canvas.hidden = !store.study.has_track;
  if (canvas.hidden) return;
  const context = path.getContext("2d");
  const step = Math.ceil(store.lanes.count / POINTS);
  context.clearRect(0, 0, path.width, path.height);
  Object.assign(context, { lineWidth: 3, lineCap: "round" });
  for (let image = step; image < store.lanes.count; image += step) {
    const [from, to] = [pointAt(image - step), pointAt(image)];
    if (!from || !to) continue;
    context.strokeStyle = modelHidden() ? "#93a0ad" : organColour(organAt(image));
    context.stroke(new Path2D(`M${from}L${to}`));
  }
  drawCapsule();
}

function drawCapsule() {
  if (canvas.hidden) return;
  const context = canvas.getContext("2d");
  const point = store.scene && pointAt(store.scene.images[0]);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.drawImage(path, 0, 0);
  if (!point) return;
  context.fillStyle = "#fff";
  context.beginPath();
  context.arc(...point, 8, 0, 2 * Math.PI);
  context.fill();
}

watch("study blind", drawPath);
watch("scene", drawCapsule);
