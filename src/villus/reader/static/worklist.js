// The worklist: every exam of the folder, and how far its reading has come.

import { get } from "./api.js";
import { $, complain, el, fill } from "./dom.js";
import { openStudy } from "./session.js";
import { store, watchPage } from "./store.js";
import { counted, dotted, duration, number } from "./words.js";

const STATUSES = {
  not_started: ["Not started", ""],
  in_progress: ["In progress", "amber"],
  signed: ["Signed", "green"],
  failed: ["Failed", "red"],
};
const ANSWERS = 3;

let rows = [];
let status = "";
let asked = 0;

function row(study) {
  const [state, tone] = STATUSES[study.status];
  const chip = el(`span.chip.${tone}`, {}, state);
  if (study.status === "failed") {
    const reason = el("td.error", { colSpan: ANSWERS + 3 }, study.reason);
    return el("tr.failed", {}, el("td", {}, el("b", {}, study.name)), el("td", {}, chip), reason);
  }
  const facts = dotted(
    counted(study.images, "image"),
    duration(study.duration_s) || "no clock",
    study.synthetic && "synthetic",
  );
  const bar = study.sections.map(([flex, background]) => el("i", { style: { flex, background } }));
  const warnings =
    study.warnings.length > 0 &&
    el("span.chip.amber.model", { title: study.warnings.join("\n") }, counted(study.warnings.length, "warning"));
  const answer = ({ title, value, detail, provisional }) =>
    el(`td.model.${provisional ? "provisional" : ""}`, { title: `${title}: ${detail}` }, value);
  return el(
    "tr",
    { onclick: () => openStudy(study.key).catch(complain) },
    el("td", {}, el("button.quiet", {}, study.name), " ", warnings, el("small", {}, facts)),
    el("td", {}, chip, study.status === "signed" && el("small", {}, study.signed_by)),
    el("td", {}, study.findings || study.status === "signed" ? number(study.findings) : "–"),
    el("td.model", {}, study.episodes ? `${number(study.reviewed)} of ${number(study.episodes)}` : "None flagged"),
    el("td.model", {}, el("div.bar", {}, bar)),
    study.answers.slice(0, ANSWERS).map(answer),
  );
}

function filterButton(value, text, count) {
  function onclick() {
    status = value;
    list();
  }
  return el("button", { onclick, ariaPressed: String(value === status) }, `${text} ${number(count)}`);
}

function list() {
  const text = $("worklist-filter").value.trim().toLowerCase();
  const having = (value) => rows.filter((one) => !value || one.status === value);
  const shown = having(status).filter((one) => one.name.toLowerCase().includes(text));
  fill(
    $("worklist-statuses"),
    filterButton("", "All", rows.length),
    Object.entries(STATUSES).map(([value, [state]]) => filterButton(value, state, having(value).length)),
  );
  fill($("worklist-rows"), shown.map(row));
  $("worklist-empty").hidden = shown.length > 0;
}

async function load() {
  if (store.page !== "worklist") return;
  const own = ++asked;
  const loaded = await get("studies");
  if (own !== asked) return;
  rows = loaded;
  list();
}

$("worklist-filter").oninput = list;
watchPage("page listing", () => load().catch(complain));
