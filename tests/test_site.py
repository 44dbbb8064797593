"""The manual's site has the whole reference, and a broken link fails its build."""

import html
import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import lxml.html
import pytest

import dgl_treelstm as dt
from dgl_treelstm.training.flat_settings import SPECS
from dgl_treelstm.training.inference.trained import TrainedClassifier, TrainedGenerator

from . import browsers
from .helpers import ROOT, examples, python

pytest.importorskip("sphinx")
pytestmark = pytest.mark.slow
browser = browsers.browser

BUILD = """
import pathlib, sys
from scripts.manual.__main__ import build
sys.exit(build(*map(pathlib.Path, sys.argv[1:])))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if built := os.environ.get("BUILT_SITE"):
        return Path(built)
    out = tmp_path_factory.mktemp("site")
    done = python("-m", "scripts.manual", "--out", out, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return out


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


def test_every_public_name_and_method_of_a_model_is_there(site):
    page = (site / "api.html").read_text("utf-8")
    anchors = re.findall(r'id="(?:module-)?([\w.]+)"', page)
    modules = [dt, dt.cells, dt.models, dt.datasets, dt.protocols, dt.sklearn, dt.testing]
    names = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert names - set(anchors) == set()
    methods = {name for name in dir(TrainedClassifier) + dir(TrainedGenerator) if name[0] != "_"}
    assert methods - {anchor.split(".")[-1] for anchor in anchors if ".Trained" in anchor} == set()
    overview = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in dt.__all__ if not re.search(rf"[`.]{name}`", overview)] == []


@pytest.mark.parametrize("task", ["classify", "regress", "reconstruct"])
def test_each_setting_has_the_default_that_a_run_uses(site, task):
    entries = re.split(r'id="confval-(\w+)"', (site / "settings.html").read_text("utf-8"))[1:]
    entries = dict(zip(entries[::2], entries[1::2], strict=True))
    assert entries.keys() == SPECS.keys()
    used = dt.fit(task, examples(task, 12), epochs=1, engine="planned").settings
    for name in ("learning_rate", "hidden_width", "dropout", "clip", "batch_size", "dev_share"):
        defaults = text_of(re.search(r"Default:(.*?)</li>", entries[name], re.DOTALL)[1])
        if found := re.search(rf"(\S+) for [^;]*({task}|every task)", defaults):
            assert json.loads(found[1]) == used[name], name
        else:
            assert (task, name) == ("reconstruct", "dropout")


@pytest.mark.parametrize("command", ["train", "predict", "convert", "explain"])
def test_a_command_has_all_the_flags_of_its_help(site, command, cli):
    page = (site / "commands.html").read_text("utf-8")
    section = re.search(rf'<section id="{command}">(.*?)</section>', page, re.DOTALL)[1]
    flags = set(re.findall(r"(?m)(?:^  |, )(--[a-z-]+)", cli(command, "--help").out)) - {"--help"}
    assert flags and flags - set(re.findall(r">(--[a-z-]+)<", section)) == set()


def test_the_site_loads_nothing_from_the_network(site):
    assert "learning_rate" in (site / "searchindex.js").read_text("utf-8")
    for page in site.glob("*.html"):
        assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', page.read_text("utf-8")), (
            page
        )


def test_every_link_leads_to_its_text(site):
    pages, waiting, anchors = {}, ["index.html"], set()
    while waiting:
        if (name := waiting.pop()) in pages:
            continue
        pages[name] = lxml.html.fromstring((site / name).read_text("utf-8"))
        for element, _, link, _ in pages[name].iterlinks():
            if (url := urlsplit(link)).scheme:
                continue
            target = unquote(url.path) or name
            assert (site / target).is_file(), (name, link)
            if element.tag == "a" and target.endswith(".html"):
                waiting.append(target)
                anchors.add((target, unquote(url.fragment)))
    ids = {name: {"", *page.xpath("//@id")} for name, page in pages.items()}
    assert {(name, anchor) for name, anchor in anchors if anchor not in ids[name]} == set()

    def letters(text):
        return re.sub(r"[\W_]", "", text)

    for source in (ROOT / "docs").glob("*.md"):
        text = (ROOT / "README.md" if source.stem == "index" else source).read_text("utf-8")
        prose = re.sub(r"(?ms)^```.*?^```", "", text)
        shown = letters(pages[f"{source.stem}.html"].find(".//article").text_content())
        # Headings and plain lines of prose, as links and marks look otherwise on the site.
        wanted = re.findall(r"(?m)^(?:#+ )?[A-Z][^\[\]<>$&{}\n]*$", prose)
        assert wanted and [line for line in wanted if letters(line) not in shown] == [], source


def test_a_search_of_the_site_finds_the_page_on_cells(site, browser):
    page = browser.new_page()
    page.goto((site / "index.html").as_uri())
    page.locator("input[name=q]").fill("custom cell")
    page.keyboard.press("Enter")
    page.get_by_text("Search finished").wait_for()
    assert page.locator("ul.search a").first.get_attribute("href").startswith("cells.html")


def test_a_broken_link_anchor_or_picture_and_a_stray_or_misnamed_page_fail_the_build(
    tmp_path, write
):
    write(
        "README.md", "# Top\n\n[gone](docs/gone.md)\n\n| Job | |\n|---|---|\n| [A](docs/a.md) | |\n"
    )
    links = "[1](#here) [2](#nowhere) [3](../README.md#top) [4](index.md#lost) [5](../absent.py)"
    page = write("docs/a.md", f"# Here\n\n{links} ![6](no.png) [7](../README.md)\n")
    write("docs/stray.md", "# In no table of the README\n")
    write("docs/search.md", "---\norphan: true\n---\n# Sphinx has a page of this name\n")
    shutil.copy(ROOT / "docs" / "index.md", page.parent)
    done = python("-c", BUILD, page.parent, tmp_path / "site", cwd=ROOT)
    warnings = [line for line in done.stderr.splitlines() if "WARNING" in line]
    broken = ["gone", "nowhere", "lost", "absent.py", "no.png", "stray", "search"]
    assert done.returncode == 1
    assert [
        sum(name in line.partition(str(tmp_path))[2] for line in warnings) for name in broken
    ] == [1] * 7
    assert len(warnings) == 7, warnings
