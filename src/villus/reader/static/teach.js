// The Teach button: fit, compare with the old model, and apply.

import { ofStudy, runJob } from "./api.js";
import { declare } from "./commands.js";
import { $, complain, el, fill } from "./dom.js";
import { loadClasses } from "./labels.js";
import { tile } from "./pictures.js";
import { openStudy, sync } from "./session.js";
import { update } from "./store.js";
import { counted, number, title } from "./words.js";

const SUGGESTED = 12;

let lesson = null;

function figure(estimate) {
  if (!estimate) return "–";
  const range =
    estimate.low !== null && el("small", {}, ` (${estimate.low.toFixed(2)} to ${estimate.high.toFixed(2)})`);
  return [el("b", {}, estimate.value.toFixed(3)), range];
}

async function follow({ study, frame, task }) {
  $("teach").close();
  await openStudy(study, frame);
  await loadClasses(task);
  update({ tab: "labels" });
}

function describe(note) {
  const cells = (tag, values) =>
    el(
      "tr",
      {},
      values.map((value) => el(tag, {}, value)),
    );
  const rows = Object.entries(lesson.tasks).map(([task, one]) =>
    cells("td", [
      title(task),
      `${counted(one.labelled, "frame")}, ${counted(one.exams, "exam")}`,
      one.measure,
      figure(one.old),
      figure(one.new),
    ]),
  );
  const tasks = Object.keys(lesson.tasks);
  const firstOf = (task) =>
    lesson.suggestions.filter((one) => one.task === task).slice(0, Math.ceil(SUGGESTED / tasks.length));
  const suggestions = tasks
    .flatMap(firstOf)
    .map((one) =>
      tile(
        one.frame,
        [`${title(one.label)}?`, lesson.studies > 1 ? one.name : `Frame ${number(one.frame)}`],
        () => follow(one).catch(complain),
        one.study,
      ),
    );
  fill(
    $("lesson"),
    note,
    el("table", {}, cells("th", ["Task", "Labelled", "On left-out exams", "Old model", "New model"]), rows),
    lesson.warnings.map((warning) => el("p.warning", {}, warning)),
    suggestions.length && [
      el("b", {}, "Label these next: the new model is least sure of them"),
      el("div.tiles", {}, suggestions),
    ],
    el("p.soft", {}, `For new exams: villus analyze --model "${lesson.folder}"`),
  );
}

async function work(path, finish) {
  const buttons = [$("teach-start"), $("teach-apply")];
  for (const button of buttons) button.disabled = true;
  try {
    await sync(); // Its turn comes after every edit made so far.
    await finish(await runJob($("lesson"), path));
  } catch (error) {
    const note = el("p.error", {}, error.message);
    if (lesson) describe(note);
    else fill($("lesson"), note);
  }
  for (const button of buttons) button.disabled = false;
}

$("teach-start").onclick = () =>
  work(ofStudy("teach"), (taught) => {
    lesson = taught;
    describe();
    Object.assign($("teach-start"), { textContent: "Teach again", className: "" });
    Object.assign($("teach-apply"), {
      textContent: `Apply to ${counted(lesson.studies, "study", "studies")}`,
      hidden: false,
    });
  });

$("teach-apply").onclick = () =>
  work(`models/${lesson.number}/apply`, async (count) => {
    await sync();
    describe(
      el(
        "p",
        {},
        el("span.chip.green", {}, "Applied"),
        ` to ${counted(count, "study", "studies")}. Your edits are kept.`,
      ),
    );
    $("teach-apply").hidden = true;
  });

declare("General", {
  teach: { keys: ["T"], help: "Teach Villus from your review", model: true, run: () => $("teach").showModal() },
});
