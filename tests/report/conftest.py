import os
import shutil
from contextlib import ExitStack

import pytest

import curate
from tests.builders import build, so101_episodes

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        assert not os.environ.get("CI"), "chromium is not on PATH"
        pytest.skip("needs chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda root, port=0: servers.enter_context(curate.report(root, port=port, browser=False, wait=False))


@pytest.fixture
def visit(browser):
    """Opens an address, and waits for the dataset. Any error in the page's scripts fails the test."""
    context, errors = browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce"), []
    context.on("weberror", lambda error: errors.append(error.error.stack))

    def open_page(address, plots=False):
        page = context.new_page()
        if not plots:  # which take most of the time; the request is left waiting
            page.route("**/plotly.js", lambda route: None)
        page.goto(address, wait_until="commit")
        page.wait_for_selector("main:not([hidden])")
        return page

    yield open_page
    context.close()
    assert not errors


@pytest.fixture
def scored(tmp_path):
    root = build(tmp_path / "scored", so101_episodes(12))
    curate.score(root, "jerk,speed")
    return root
