"""Time the reader in headless Chromium: python benchmarks/reader_speed.py STUDY

It works on a copy of the study, with the server in a process of its own. Run it on an idle machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import villus
from villus.pipeline import refresh

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

NOTE_FIRST_PICTURE = """
window.firstPicture = new Promise((resolve) => new MutationObserver((_, observer) => {
  if (!document.getElementById("hud-frame")?.textContent) return;
  observer.disconnect();
  requestAnimationFrame(() => resolve(performance.now()));
}).observe(document, { childList: true, subtree: true }));
"""
# A jump lasts from the move of the cursor to the first screen refresh with the new picture drawn.
MEASURE = """async ([shares, seconds]) => {
  const { store, update } = await import("./static/store.js");
  const { goTo } = await import("./static/exam.js");
  const { save } = await import("./static/edits.js");
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const refreshed = () => new Promise(requestAnimationFrame);
  async function timed(work) {
    await pause(250);
    const start = performance.now();
    await work();
    return performance.now() - start;
  }
  async function jump(share) {
    goTo(Math.floor(share * store.lanes.count));
    do await refreshed(); while (store.scene.images[0] !== store.image);
  }
  async function play(playing, speed) {
    await jump(0.5);
    let [drawn, start] = [0, performance.now()];
    const counter = new MutationObserver(() => drawn++);
    counter.observe(document.getElementById("hud-frame"), { childList: true });
    update({ playing, speed });
    await pause(1000 * seconds);
    update({ playing: 0 });
    counter.disconnect();
    return (1000 * drawn) / (performance.now() - start);
  }
  const times = { jumps: [], zooms: [], edits: [] };
  for (const share of shares) times.jumps.push(await timed(() => jump(share)));
  const rates = {
    "forwards at 40": await play(1, 40),
    "backwards at 40": await play(-1, 40),
    "forwards at 60": await play(1, 60),
  };
  for (let turn = 0; turn < 5; turn++) {
    times.zooms.push(await timed(async () => {
      update({ window: [turn, store.lanes.count] });
      await refreshed();
    }));
    const edit = { kind: "label", task: "findings", label: "polyp", start: turn, end: turn };
    times.edits.push(await timed(() => save(edit, "")));
  }
  return { times, rates };
}"""


@contextmanager
def chromium_page(width: int, height: int) -> Iterator[Page]:
    path = shutil.which(os.environ.get("VILLUS_CHROMIUM", "chromium"))
    if not path:
        sys.exit("This needs Chromium: put it on PATH, or set VILLUS_CHROMIUM.")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page


def measure(study: Path, jumps: int, seconds: float) -> None:
    command = [sys.executable, "-m", "villus", "view", str(study), "--no-browser"]
    with chromium_page(1366, 768) as page:
        page.add_init_script(NOTE_FIRST_PICTURE)
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().strip()
                listening = time.perf_counter() - start
                page.goto(url, wait_until="commit")
                first = page.evaluate("firstPicture")
                found = page.evaluate(MEASURE, [np.random.default_rng(0).random(jumps).tolist(), seconds])
            finally:
                server.terminate()
    times = found["times"]
    print(f"From the command to its address     {listening:.2f} s")
    print(f"From the address to the picture     {first / 1000:.2f} s")
    print(
        "A jump: median, 95th percentile     {:.0f} ms, {:.0f} ms".format(
            *np.percentile(times["jumps"], (50, 95))
        )
    )
    for name, rate in found["rates"].items():
        print(f"Play {name:<31}{rate:.1f} frames a second")
    print(f"Repaint the whole timeline, median  {np.median(times['zooms']):.0f} ms")
    print(
        f"Save a label: median, slowest       {np.median(times['edits']):.0f} ms, {max(times['edits']):.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--jumps", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=10, help="of each spell of playing")
    options = parser.parse_args()
    original = villus.open_study(options.study)
    with tempfile.TemporaryDirectory() as scratch, original.open_exam() as exam:
        copy = villus.open_study(shutil.copytree(original.folder, Path(scratch) / original.folder.name))
        copy.point_to(exam.path)
        refresh(copy)
        print(f"{copy.images:,} images of {exam.size[0]} × {exam.size[1]} pixels")
        measure(copy.folder, options.jumps, options.seconds)
