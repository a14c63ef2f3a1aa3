// Each action is declared once, and from that come its keys, its buttons and its line in the help.

import { $, complain, el, fill, toast } from "./dom.js";
import { modelHidden, store, watchPage } from "./store.js";

const commands = new Map();
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", Escape: "Esc" };
const HELP_ORDER = ["Move", "Look", "Episodes", "Landmarks", "Guided search", "Label", "General"];

/**
 * Declare commands under a heading of the help. Each has `run`, and may have:
 * `keys`; `help`, and `shows` if the help lists other keys; `modes` (by default only "read"); `anywhere`, if it
 * needs no open study; `model`, if it tells the model's answers; `repeats`, if holding its key should repeat it;
 * `pressed()`; and `unless()`, which gives the reason why it cannot run now.
 */
export function declare(group, declared) {
  for (const [id, command] of Object.entries(declared)) {
    commands.set(id, { group, keys: [], modes: ["read"], ...command });
  }
}

const applies = (command) =>
  command.anywhere || (store.study && command.modes.includes(store.mode) && !(command.model && modelHidden()));

async function run(command, key) {
  const reason = command.unless?.();
  if (reason) return toast(reason);
  try {
    await command.run(key);
  } catch (error) {
    complain(error);
  }
}

/** A key's name, then the digit printed on it, which some keyboards give only with Shift. */
function namesOf(event) {
  const name = KEY_NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const shift = event.shiftKey ? "Shift+" : "";
  if (event.ctrlKey || event.metaKey) return [`Ctrl+${shift}${name}`];
  return [/^[A-Z←→↑↓]/.test(name) ? shift + name : name, shift + (event.code.match(/^Digit(\d)/)?.[1] ?? "")];
}

addEventListener("keydown", (event) => {
  if (event.altKey || !event.key || document.querySelector("dialog[open]")) return;
  const focused = event.target.closest("dialog") ? document.body : event.target; // A closed one keeps the focus briefly.
  if (focused.matches("input, textarea, select")) {
    if (event.key === "Escape") focused.blur();
    return;
  }
  if (focused.matches("button, a") && ["Enter", " "].includes(event.key)) return;
  for (const key of namesOf(event)) {
    const command = [...commands.values()].find((one) => one.keys.includes(key) && applies(one));
    if (command) {
      event.preventDefault();
      if (!event.repeat || command.repeats) run(command, key);
      return;
    }
  }
});

// The mouse leaves no control focused, so that the next key still reaches the reader.
addEventListener("mousedown", (event) => {
  if (event.target.closest("button, a") && !event.target.closest("dialog")) {
    event.preventDefault();
    document.activeElement.blur();
  }
});
addEventListener("change", (event) => event.target.matches("select, [type=checkbox]") && event.target.blur());

export function refreshButtons() {
  for (const button of document.querySelectorAll("[data-command]")) {
    const command = commands.get(button.dataset.command);
    const reason = applies(command) && command.unless?.();
    button.disabled = !applies(command) || Boolean(reason);
    button.title = reason || (command.help ?? "") + (command.keys.length ? ` (${command.keys[0]})` : "");
    if (command.pressed) button.ariaPressed = String(command.pressed());
  }
}

export function bindCommands() {
  for (const button of document.querySelectorAll("[data-command]")) {
    button.onclick = () => run(commands.get(button.dataset.command));
  }
  const line = (command) =>
    el(
      "div.row",
      {},
      el("span", {}, command.listed ?? command.help),
      el(
        "span",
        {},
        (command.shows ?? command.keys.slice(0, 1)).map((key) => el("kbd", {}, key)),
      ),
    );
  const listed = [...commands.values()].filter((one) => one.help && one.keys.length && one.shows?.length !== 0);
  fill(
    $("help-keys"),
    HELP_ORDER.map((group) =>
      el("section", {}, el("h3", {}, group), listed.filter((one) => one.group === group).map(line)),
    ),
  );
  watchPage("study mode view tab playing quick heat unmasked blind landmark episode range bracket", refreshButtons);
  refreshButtons();
}
