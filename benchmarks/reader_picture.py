"""Take the reader's screenshot, on the synthetic exam: python benchmarks/reader_picture.py docs/reader.png"""

import argparse
import io
import tempfile
from pathlib import Path

from PIL import Image
from reader_speed import chromium_page

import villus

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as scratch:
        villus.demo(out=scratch)
        study = Path(scratch, "synthetic-demo")
        with villus.view(study, browser=False) as reader, chromium_page(1366, 768) as page:
            page.goto(reader.url)
            page.locator("#hud-frame:not(:empty)").wait_for()
            for key in ("m", "y", "m", "y", "m", "y", "n", "a"):  # The landmarks, and the first episode.
                page.keyboard.press(key)
                page.wait_for_timeout(500)  # The page takes a verdict only on a picture that has been seen.
                page.locator("#saved", has_not_text="Saving").wait_for(state="attached")
                page.locator("#screen:not(.waiting)").wait_for()
            page.wait_for_timeout(5000)  # For the thumbnails to come and the notice to go.
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.point(lambda level: level & ~1).save(out, optimize=True)
    print(f"{out}: {out.stat().st_size // 1000} kB")
