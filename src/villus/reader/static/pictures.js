// Fetching frames: a cache in memory for the large ones, and a patient queue for thumbnails.

import { getBytes, ofStudy } from "./api.js";
import { el } from "./dom.js";
import { fieldAt, frameOf } from "./exam.js";
import { store, watchPage } from "./store.js";

const KEPT = 128;
const BATCH = 8;
const THUMBNAIL_PX = 192;
const THUMBNAILS_KEPT = 400;

const decode = (bytes) => (bytes.byteLength ? createImageBitmap(new Blob([bytes], { type: "image/jpeg" })) : null);

/** A bitmap for each frame, or null for a lost one. */
async function fetchFrames(key, frames, side) {
  const query = frames.map((frame) => `frame=${frame}`).join("&") + (side ? `&side=${side}` : "");
  const packed = new DataView(await getBytes(`studies/${key}/frames?${query}`));
  let offset = 0;
  return Promise.all(
    frames.map(() => {
      const length = packed.getUint32(offset, true);
      offset += 4 + length;
      return decode(new Uint8Array(packed.buffer, offset - length, length));
    }),
  );
}

/** A heat map or an unmasked frame, which is never kept. */
export const fetchOnce = async (path) => decode(await getBytes(ofStudy(path)));

let cache = new Map(); // From an image to {arrival, bitmap}; the least recently wanted comes first.
let ahead = [];
let prefetching = false;

export const isReady = (image) => cache.get(image)?.bitmap !== undefined;
export const bitmapOf = (image) => cache.get(image).bitmap;

/** Resolves to these images' bitmaps, asking only for those that are not on their way. */
export function load(images) {
  const own = cache;
  const missing = [...new Set(images)].filter((image) => !own.has(image));
  const batch = missing.length && fetchFrames(store.key, missing.map(frameOf));
  missing.forEach((image, place) => {
    const entry = {};
    entry.arrival = batch.then((bitmaps) => (entry.bitmap = bitmaps[place]));
    entry.arrival.catch(() => own.delete(image));
    own.set(image, entry);
  });
  const arrivals = Promise.all(images.map((image) => own.get(image).arrival));
  touch(images);
  for (const [image, entry] of own) {
    if (own.size <= KEPT) break;
    entry.bitmap?.close();
    own.delete(image);
  }
  return arrivals;
}

export function touch(images) {
  for (const image of images) {
    const entry = cache.get(image);
    if (cache.delete(image)) cache.set(image, entry);
  }
}

/** Replace the list of images to fetch ahead of need. One request at a time keeps the decoder in order. */
export async function prefetch(images) {
  ahead = images;
  touch(images);
  if (prefetching) return;
  prefetching = true;
  try {
    for (;;) {
      const missing = ahead.filter((image) => !cache.has(image));
      const soon = ahead.indexOf(missing[0]) < 2 * BATCH;
      if (!missing.length || (missing.length < BATCH && !soon)) break;
      await load(missing.slice(0, BATCH));
    }
  } catch {
    ahead = []; // The stage reports the fault, if the reader gets that far.
  } finally {
    prefetching = false;
  }
}

const thumbnails = new Map();
const waiting = new Set();
let fetchingThumbnails = false;

const inSight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) waiting[isIntersecting ? "add" : "delete"](target);
  fetchThumbnails();
});
const observed = new Set();

function paint(canvas, bitmap) {
  if (bitmap) canvas.getContext("2d").drawImage(bitmap, 0, 0);
  canvas.dataset.loaded = "true";
  release(canvas);
}

function release(canvas) {
  inSight.unobserve(canvas);
  observed.delete(canvas);
  waiting.delete(canvas);
}

async function fetchThumbnails() {
  if (fetchingThumbnails) return;
  fetchingThumbnails = true;
  for (;;) {
    for (const canvas of observed) if (!canvas.isConnected) release(canvas);
    const [first] = waiting;
    if (!first) break;
    const { study } = first.dataset;
    const canvases = [...waiting].filter((canvas) => canvas.dataset.study === study).slice(0, 4);
    const frames = canvases.map((canvas) => canvas.dataset.frame);
    const bitmaps = await fetchFrames(study, frames, THUMBNAIL_PX).catch(() => []);
    canvases.forEach((canvas, place) => {
      paint(canvas, bitmaps[place]);
      if (bitmaps[place]) thumbnails.set(`${study}/${frames[place]}`, bitmaps[place]);
    });
    for (const [name, bitmap] of thumbnails) {
      if (thumbnails.size <= THUMBNAILS_KEPT) break;
      bitmap.close();
      thumbnails.delete(name);
    }
  }
  fetchingThumbnails = false;
}

/** A canvas that fills itself once it is in sight. */
export function thumbnail(frame, study = store.key) {
  const canvas = el("canvas", { width: THUMBNAIL_PX, height: THUMBNAIL_PX });
  Object.assign(canvas.dataset, { study, frame });
  const known = thumbnails.get(`${study}/${frame}`);
  if (known) {
    paint(canvas, known);
  } else {
    observed.add(canvas);
    inSight.observe(canvas);
  }
  return canvas;
}

/** A box, in the source's pixels, laid over a picture that shows the `area` of its frame. */
export function boxOver(area, [left, top, right, bottom], kind) {
  const across = (pixels) => `${(100 * pixels) / area.width}%`;
  const down = (pixels) => `${(100 * pixels) / area.height}%`;
  const [width, height] = [across(right - left), down(bottom - top)];
  return el(`i.box.${kind}`, { style: { left: across(left - area.left), top: down(top - area.top), width, height } });
}

/** A thumbnail with its box, if it has one. */
export const boxed = (frame, box, kind) =>
  el("span.boxed", {}, thumbnail(frame), box && fieldAt(frame) && boxOver(fieldAt(frame), box, kind));

export const tile = (frame, captions, onclick, study) =>
  el(
    "button.tile",
    { onclick, type: "button", title: captions.join("\n") },
    thumbnail(frame, study),
    captions.map((text) => el("small", {}, text)),
  );

watchPage("key", () => {
  [cache, ahead] = [new Map(), []];
  thumbnails.clear();
});
