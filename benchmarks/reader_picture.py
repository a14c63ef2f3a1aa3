"""Take the reader's screenshot, on the synthetic exam: python benchmarks/reader_picture.py docs/reader.png"""

import argparse
import io
import re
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
        with villus.view(scratch, browser=False) as reader, chromium_page(1366, 768) as page:
            page.goto(reader.url)
            page.locator("#hud-frame:not(:empty)").wait_for()
            for key in "mmyna":  # Confirm the first small-bowel image, and accept the first episode.
                page.keyboard.press(key)
            page.get_by_text(re.compile("edits? saved")).wait_for()
            page.wait_for_timeout(5000)  # For the thumbnails to come and the notice to go.
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.point(lambda level: level & ~1).save(out, optimize=True)
    print(f"{out}: {out.stat().st_size // 1000} kB")
