"""The pages work in a real Jupyter, where each stands in a frame of the notebook."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time

import pytest

from . import browsers
from .browsers import can_be_seen
from .helpers import ROOT

pytest.importorskip("notebook")
browser = browsers.browser
pytestmark = pytest.mark.slow

CELLS = [
    """\
import torch
import dgl_treelstm as dt

rows = [("eval(a)\\nb", "risky"), ("print(a)\\nb", "safe")] * 4
model = dt.fit("classify", rows, parser="python", hidden_width=4, epochs=1, engine="planned")
dt.explain(model, ["a\\nb", "c\\nd", "e = '<b>'\\nf"])""",
    """\
diamond = dt.Dag([(0, 1), (0, 2), (1, 3), (2, 3)], ["in", "a", "b", "out"])
cell = dt.cells.ChildSumTreeLSTMCell(input_width=2, hidden_width=2)
dt.trace(dt.batch([diamond]), cell, cell.initial_state(torch.ones(4, 2)))""",
    "diamond",
]


@pytest.fixture
def address(tmp_path):
    """Starts Jupyter on loopback, with settings of its own, and gives the notebook's address."""
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [blank | {"source": source} for source in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 4}
    (tmp_path / "pages.ipynb").write_text(json.dumps(notebook), "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    own = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    own |= {
        "JUPYTER_TOKEN": token,
        "IPYTHONDIR": str(tmp_path / "ipython"),
        "PYTHONPATH": str(ROOT),
    }
    log = tmp_path / "jupyter.log"
    command = [sys.executable, "-m", "notebook", *flags, "--ServerApp.port_retries=0"]
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=tmp_path, env=os.environ | own, stderr=out) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while "is running at" not in log.read_text():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/notebooks/pages.ipynb?token={token}"
        finally:
            server.terminate()


def test_an_explanation_a_trace_and_a_picture_work_in_a_notebook(browser, address):
    with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
        page.goto(address, timeout=120_000)
        page.locator(".jp-NotebookKernelLogo img").wait_for(timeout=120_000)
        page.locator(".lm-MenuBar").get_by_text("Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        explanation, trace = (page.frame_locator("iframe").nth(number) for number in range(2))
        page.locator(".jp-RenderedSVG img").wait_for(timeout=120_000)

        explanation.locator("nav a").last.click()
        explanation.locator("#example-3 .text").get_by_text("<b>").click()
        assert explanation.locator("#panel h3").inner_text() == "Constant '<b>'"
        assert can_be_seen(explanation.locator("#panel h3"))
        # These keys would also move through the notebook's cells, if they reached it.
        page.keyboard.press("ArrowLeft")
        assert explanation.locator("#panel h3").inner_text() == "Assign"
        trace.get_by_role("button", name="Next").click()
        assert trace.locator("g.now text").all_text_contents() == ["1: a", "2: b"]
        assert (page.locator("iframe").count(), page.locator(".jp-Cell").count()) == (2, 3)
