// Saving edits in order, and undoing this tab's own. Nothing is shown as done until the server has it on disk.

import { post } from "./api.js";
import { declare } from "./commands.js";
import { complain, toast } from "./dom.js";
import { goTo } from "./exam.js";
import { adopt, inTurn } from "./session.js";
import { store, update } from "./store.js";
import { listedEpisodes } from "./target.js";
import { counted, number, words } from "./words.js";

/** What an edit was made on. An undo, or a failure to save, puts it back in front of the reader. */
const here = ({ image, chosen, range, queue, tab } = store) => ({ image, chosen, range, queue, tab });

function goBack({ image, chosen, range, queue, tab }) {
  if (store.mode === "queue") return queue?.images === store.queue.images && goTo(image, { queue: { ...queue } });
  if (store.mode !== "read") return;
  const { findings } = store.study.summary;
  const among = { episode: listedEpisodes(), finding: findings }[chosen?.kind];
  const stands = chosen && (!among || among.some((one) => one.id === chosen.id));
  goTo(image, { chosen: stands ? { ...chosen } : null, range, tab: store.tab === "history" ? store.tab : tab });
}

/** Post to the study that was open at the call, in its turn. Gives the id of the edit, if one was logged. */
async function send({ key, study }, path, body) {
  const { revision, labels, labels_version: last } = key === store.key ? store.study : study;
  const query = new URLSearchParams({ exam: study.exam, revision, known: labels.length, last });
  const state = await post(`studies/${key}/${path}?${query}`, body);
  state.labels = labels.slice(0, state.labels_kept).concat(state.labels);
  update({ refreshing: true });
  if (key === store.key) await adopt(key, state).catch(complain);
  return state.last_edit;
}

async function counting(name, work) {
  update({ [name]: store[name] + 1 });
  try {
    return await work();
  } finally {
    update({ [name]: store[name] - 1 });
  }
}

/** Make an edit the next that Undo takes back. */
export function remember(id, text, place = here()) {
  update({ done: [...store.done, { id, text, place }], undone: [] });
}

/** A rejection or a label can take a finding with it, and all that was said of it. */
function announceRemoved(before) {
  const left = new Set(store.study.summary.findings.map((one) => one.id));
  const gone = before.filter((one) => !left.has(one.id));
  if (!gone.length) return;
  const named = gone.length === 1 && !store.queue;
  const what = named
    ? `the finding of ${words(gone[0].label)} at frame ${number(gone[0].frame)}`
    : counted(gone.length, "finding");
  update({ notice: `That also removed ${what}. Ctrl+Z takes it back.` });
}

/** Save an edit, and say `text`. Resolves to `{id}` once it is on disk, and to nothing if it was refused. */
export function save(edit, text, path = "edits") {
  const [opened, place] = [{ key: store.key, study: store.study }, here()];
  const work = async () => {
    try {
      const before = store.study;
      const id = await send(opened, path, edit);
      if (id && opened.key === store.key) {
        remember(id, text, place);
        if (!edit.removed && before) announceRemoved(before.summary.findings);
      }
      toast(text);
      return { id };
    } catch (error) {
      complain(new Error(`Not saved. ${error.message}`));
      if (opened.key === store.key) goBack(place);
      return null;
    }
  };
  return counting("saving", () => inTurn(work));
}

const WAYS = {
  undo: { from: "done", to: "undone", said: "Undone", none: "This tab has nothing to undo. History has every edit." },
  redo: { from: "undone", to: "done", said: "Redone", none: "There is nothing to redo." },
};

/** Undo or redo a step of the history, or else this tab's latest, and show what it was about. */
export function rewind(way, named) {
  const [{ from, to, said, none }, opened] = [WAYS[way], { key: store.key, study: store.study }];
  const work = async () => {
    if (opened.key !== store.key) return;
    const step = named ?? store[from].at(-1);
    if (!step) return toast(none);
    if (store.queue && step.place.queue?.images !== store.queue.images)
      return toast(`The queue has nothing to ${way}.`);
    const others = store[from].filter((one) => one.id !== step.id);
    try {
      await send(opened, "edits", { kind: way, target: step.id });
    } catch (error) {
      if (!error.offline && opened.key === store.key) update({ [from]: others }); // Or it would bar the earlier ones.
      return complain(new Error(`Not ${said.toLowerCase()}. ${error.message}`));
    }
    if (opened.key !== store.key) return;
    update({ [from]: others, [to]: [...store[to], step] });
    goBack(way === "undo" ? step.place : { ...step.place, range: null });
    toast(`${said}: ${step.text}`);
  };
  return counting("rewinding", () => inTurn(work));
}

addEventListener("beforeunload", (event) => store.saving && event.preventDefault());

const modes = ["read", "queue"];
declare("General", {
  undo: { keys: ["Ctrl+Z"], help: "Undo this tab's last edit", modes, run: () => rewind("undo") },
  redo: {
    keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
    help: "Redo",
    modes,
    unless: () => !store.undone.length && !store.rewinding && WAYS.redo.none,
    run: () => rewind("redo"),
  },
});
