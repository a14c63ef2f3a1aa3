// Each module wires its own part of the page as it loads. The shell comes first: the others measure its layout.

import "./shell.js";
import "./stage.js";
import "./player.js";
import "./timeline.js";
import "./track.js";
import "./landmarks.js";
import "./search.js";
import "./labels.js";
import "./clock.js";
import "./teach.js";
import { showCohort } from "./cohort.js";
import { bindCommands } from "./commands.js";
import { complain } from "./dom.js";
import { keepInSync, openStudy, sync } from "./session.js";
import { store, update } from "./store.js";

const address = new URLSearchParams(location.hash.slice(1));

async function start() {
  await sync();
  const key = store.studies.length === 1 ? store.studies[0] : store.studies.find((one) => one === address.get("study"));
  if (key) await openStudy(key, Number(address.get("frame")) || 0).catch(complain);
  if (!store.key) await showCohort();
}

bindCommands();
update({ blind: address.has("blind") });
start().catch(complain).finally(keepInSync);
