"""How long Chromium takes to open the largest pages that ``explain`` usually writes."""

from __future__ import annotations

import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import dgl_treelstm as dt

FUNCTION = """\
def mean_{0}(rows, limit={0}):
    values = [row.value for row in rows if row.value < limit]
    return sum(values) / max(len(values), 1)

"""
#: The milliseconds from the start of loading to the end of the first whole frame.
DRAWN = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)


def program(lines: int) -> str:
    return "".join(map(FUNCTION.format, range(lines // 4)))


def main() -> None:
    rows = [(program(4), "short"), (program(8), "long")] * 8
    model = dt.fit("classify", rows, parser="python", hidden_width=8, epochs=1, engine="planned")
    cases = {
        "a program of 2,000 lines": [program(2000)],
        "100 programs of 40 lines": [program(40)] * 100,
    }
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for name, sources in cases.items():
            dt.explain(model, sources).save(path := Path(folder, "page.html"))
            seconds = []
            for _ in range(5):
                with browser.new_page() as page:
                    page.goto(path.as_uri())
                    seconds.append(page.evaluate(DRAWN) / 1000)
            spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
            size = path.stat().st_size / 1e6
            print(f"{name}: {size:.1f} MB, opens in {statistics.median(seconds):.2f} s ({spread})")


if __name__ == "__main__":
    main()
