"""Fixtures for a real browser: Chromium, or with ``PAGES_BROWSER=firefox`` an ordinary Firefox."""

import itertools
import os
import shutil

import pytest

NAME = os.environ.get("PAGES_BROWSER", "chromium")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which(NAME) or shutil.which(f"{NAME}-esr")):
        pytest.skip(f"{NAME} is not installed")
    with playwright.sync_playwright() as driver:
        channel = {"channel": "moz-firefox"} if NAME == "firefox" else {}
        yield getattr(driver, NAME).launch(executable_path=path, **channel)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result, or some HTML. No script may fail, and nothing may ask for the network."""
    page, problems, numbers = browser.new_page(), [], itertools.count()
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request", lambda request: request.url.startswith("file:") or problems.append(request.url)
    )

    def show(result, width=1280):
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(result, "utf-8") if isinstance(result, str) else result.save(path)
        page.set_viewport_size({"width": width, "height": 640})
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not problems


def edges(locator):
    return locator.evaluate("element => element.getBoundingClientRect().toJSON()")


def can_be_seen(locator):
    """Its middle is in the window, and nothing lies over it."""
    return locator.evaluate("""element => {
        const box = element.getBoundingClientRect(), owner = element.closest("g") ?? element;
        const x = box.x + box.width / 2, y = box.y + box.height / 2;
        return owner.contains(document.elementFromPoint(x, y));
    }""")
