// The History tab: every edit of this reading, whichever tab made it.

import { get, ofStudy } from "./api.js";
import { declare } from "./commands.js";
import { $, complain, el, fill } from "./dom.js";
import { rewind } from "./edits.js";
import { goToFrame, imageAt } from "./exam.js";
import { modelHidden, store, update, watch } from "./store.js";
import { counted } from "./words.js";

const PAGE = 200;

let listed = PAGE;

function entry({ id, text, frame, state }) {
  const place = () => ({
    image: frame === null ? store.image : imageAt(frame),
    chosen: null,
    range: null,
    tab: "history",
  });
  const action = (way, name) => el("button.quiet", { onclick: () => rewind(way, { id, text, place: place() }) }, name);
  return el(
    `div.row.entry.${state}`,
    {},
    el("button.quiet", { onclick: () => frame === null || goToFrame(frame) }, text),
    state === "in_force" && action("undo", "Undo"),
    state === "undone" && action("redo", "Redo"),
    state === "superseded" && el("small", {}, "Replaced"),
  );
}

async function list() {
  if (store.tab !== "history") return fill($("history"));
  const { study } = store;
  const all = await get(ofStudy("history"));
  if (study !== store.study) return;
  const steps = all.filter((step) => !modelHidden() || step.kind !== "episode");
  function more() {
    listed += PAGE;
    list().catch(complain);
  }
  fill(
    $("history"),
    steps.slice(-listed).reverse().map(entry),
    steps.length > listed && el("button.quiet", { onclick: more }, counted(steps.length - listed, "earlier edit")),
    !steps.length && el("p.empty", {}, "No edits yet. Each is saved as you make it, and can be undone here."),
  );
}

watch("key", () => (listed = PAGE));
watch("study tab blind", () => list().catch(complain));

declare("General", { history: { pressed: () => store.tab === "history", run: () => update({ tab: "history" }) } });
