"""The report as one file."""

import json

import pytest
from playwright.sync_api import expect

import curate
from tests.builders import build, so101_episodes
from tests.report.support import filmed, shown
from tests.support import cli, file_bytes


def test_the_file_needs_nothing_else_and_cannot_mark(tmp_path, visit):
    root = filmed(tmp_path / "filmed", ["av1"])
    curate.score(root, "jerk")
    before, path = file_bytes(root), tmp_path / "report.html"
    assert json.loads(cli("report", root, "--output", path, "--json").stdout) == {"written": str(path)}
    assert file_bytes(root) == before
    assert str(tmp_path) not in path.read_text()
    root.rename(tmp_path / "gone")

    page, requests = visit(path.as_uri()), []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    page.wait_for_selector(".histogram .main-svg")
    widths = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    assert page.locator("#table img").evaluate_all(widths) == [144] * 3
    for key in ("j", "j", "Enter", "f", "p"):
        page.keyboard.press(key)
    page.wait_for_selector("#lanes .trace")
    page.keyboard.press("Shift+ArrowRight")
    assert shown(page.locator("#cameras video")) == 48 + 30
    expect(page.locator("#save, .marks > *, .is-failure")).to_have_count(0)
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]


def test_the_file_keeps_to_its_size_and_to_the_episodes_that_matter(tmp_path, visit, caplog):
    root, path = build(tmp_path / "data", so101_episodes(40, length=(900, 901)), per_file=40), tmp_path / "report.html"
    curate.panel(root, "trusted", [33])
    least = curate.report(root, output=path, episodes=[0]).stat().st_size / 1e6
    assert curate.report(root, output=path, max_mb=least + 0.1).stat().st_size <= (least + 0.1) * 1e6
    assert "no plots or footage of 3" in caplog.text
    page = visit(path.as_uri() + "#episode=33")
    expect(page.locator("#tally")).to_have_text("40 episodes")
    page.wait_for_selector("#lanes .trace")

    curate.report(root, output=path, episodes="5")
    page.reload()
    expect(page.locator("#lanes")).to_contain_text("no plots or footage of this episode")


def test_another_file_is_not_overwritten(v3, tmp_path):
    (path := tmp_path / "thesis.html").write_text("<!doctype html>\nmine")
    with pytest.raises(curate.CurateError, match="not a report that curate wrote"):
        curate.report(v3, output=path)
    assert path.read_text().endswith("mine")
