"""The table, its filters, the charts, and the command that goes with them."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from scipy.stats import spearmanr

import curate
from curate.cli.app import app
from tests.builders import build, so101_episodes
from tests.report.support import listed, select_arguments
from tests.support import edit_json

HOSTILE = [
    "<img src=x onerror='window.hacked=1'></script><script>window.hacked=1</script>",
    "$(touch hacked) `touch hacked` \"; touch hacked; ' \\ %PATH% !!\n$nonce \ud7ff",
]


def selected(page):
    done = CliRunner().invoke(app, ["select", *select_arguments(page), "--json"], catch_exceptions=False)
    return [record["episode_index"] for record in json.loads(done.stdout)]


def add_condition(page, key, op, value):
    page.get_by_text("+ Condition").click()
    page.get_by_label("Column").select_option(key)
    page.get_by_label("Comparison").select_option(op)
    page.get_by_label("Value").fill(str(value))
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)


def clear(page):
    while page.locator(".chip").count():
        page.locator(".chip").first.dispatch_event("click")


@pytest.fixture
def mixed(tmp_path):
    """Several tasks, a failure, an episode without scores, and a mark that only some have."""
    episodes = so101_episodes(12)
    episodes[5]["observation.state"][9, 2] = np.nan
    root = build(tmp_path / "it's a $folder", episodes, tasks=["Pick, then place."] * 8 + HOSTILE * 2)
    (tmp_path / "marks.csv").write_text("episode,notes,in\n0,0.1,1\n1,0.3,2\n2,0.7,3\n")
    curate.score(root, "jerk,speed")
    curate.mark(root, tmp_path / "marks.csv", failed=[2], succeeded=[3, 4])
    curate.panel(root, "trusted", [1, 3, 4])
    return root


def test_the_command_selects_exactly_what_is_listed(mixed, serve, visit):
    page, table = visit(serve(mixed).url), curate.show(mixed)
    page.set_viewport_size({"width": 1280, "height": 1100})
    expect(page.locator("#table .rows b")).to_have_count(12)
    assert selected(page) == listed(page) == list(range(12))
    edge = np.float32(table.jerk.dropna().sort_values().iloc[5])
    for key, op, value, expected in [
        ("jerk_level", ">=", 2, table.jerk_level >= 2),
        ("jerk_level", "<", 0, table.episode_index.isin([2, 5])),
        ("jerk", "<=", edge, table.jerk <= edge),
        ("jerk", ">", edge, table.jerk > edge),
        ("notes", "==", 0.1, table.episode_index == 0),
        ("in", ">", 1, table.episode_index.isin([1, 2])),
    ]:
        clear(page)
        add_condition(page, key, op, value)
        assert selected(page) == listed(page) == list(table.episode_index[expected])
        assert ("--where" in select_arguments(page)) == (key != "in")
    for menu, choice, expected in [
        ("Show", "succeeded", [3, 4]),
        ("Show", "not failed", [0, 1, *range(3, 12)]),
        ("Show", "not ranked", [2, 5]),
        ("Show", "in trusted", [1, 3, 4]),
        ("Task", "Pick, then place.", list(range(8))),
    ]:
        clear(page)
        page.get_by_label(menu, exact=True).select_option(label=choice)
        assert selected(page) == listed(page) == expected
    add_condition(page, "speed_level", ">=", 2)
    assert select_arguments(page)[1:] == ["--where", "task == 'Pick, then place.' and speed_level >= 2"]
    assert selected(page) == listed(page)


def test_levels_are_those_that_select_would_use(tmp_path, serve, visit):
    root = build(tmp_path / "data", so101_episodes(12), version="v2.1")
    stored = curate.score(root, "jerk")
    for episode in stored.episode_index[stored.jerk_level >= 2]:
        next(root.rglob(f"episode_{episode:06d}.parquet")).unlink()
    page = visit(serve(root).url)
    expect(page.locator("#notice")).to_contain_text("curate label")
    add_condition(page, "jerk_level", ">=", 2)
    assert len(listed(page)) == 3
    assert selected(page) == listed(page)


@pytest.mark.parametrize("served", [True, False])
def test_the_datasets_text_stays_text(served, mixed, tmp_path, serve, visit):
    def rename(info):
        info["robot_type"] = info["features"]["curate.jerk"]["info"]["unit"] = HOSTILE[0]
        for key in ("observation.state", "action"):
            info["features"][key]["names"][0] += HOSTILE[0]

    edit_json(mixed / "meta/info.json", rename)
    page = visit(serve(mixed).url if served else curate.report(mixed, output=tmp_path / "r.html").as_uri(), plots=True)
    page.wait_for_selector(".histogram .main-svg")
    for place, task in enumerate(HOSTILE):
        page.get_by_label("Search").fill(task[:14])
        assert listed(page) == [8 + place, 10 + place]
        assert select_arguments(page) == [str(mixed)] * served + ["--episodes", f"{8 + place},{10 + place}"]
        page.locator("#table .rows .table-row").first.click()
        page.wait_for_selector("#lanes .trace")
        assert page.text_content("#task") == task
        page.keyboard.press("Escape")
    assert HOSTILE[0] in page.text_content("#summary")
    assert page.evaluate("[window.hacked, document.querySelectorAll('img[onerror]').length]") == [None, 0]


def drag(page, box, start, end):
    for place, act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + place[0] * box["width"], box["y"] + place[1] * box["height"], steps=3)
        act()


def test_charts_show_the_scores_and_filter_by_them(scored, serve, visit):
    page, table = visit(serve(scored).url, plots=True), curate.show(scored)
    histogram = page.locator(".histogram .plot").first
    histogram.locator(".nsewdrag").wait_for()
    edges, bars = histogram.evaluate("plot => [plot.layout.shapes.map(s => s.x0), plot.data.map(t => t.y)]")
    np.testing.assert_allclose(edges, np.quantile(table.jerk, [0.75, 0.5, 0.25]), rtol=1e-6)
    assert np.sum(bars, axis=1).tolist() == [0, 3, 3, 3, 3, 0]

    page.get_by_label("x axis").select_option("speed")
    rho = f"{spearmanr(table.jerk, table.speed).statistic:+.2f}".replace("-", "\N{MINUS SIGN}")
    expect(page.locator("#scatter footer")).to_contain_text(f"Rank correlation {rho}")

    drag(page, histogram.locator(".nsewdrag").bounding_box(), (0.5, 0.5), (0.001, 0.5))
    expect(page.locator(".chip")).to_have_count(1)
    bound = float(select_arguments(page)[-1].removeprefix("jerk <= "))
    assert bound == pytest.approx((table.jerk.min() + table.jerk.max()) / 2, abs=0.02 * np.ptp(table.jerk))
    assert selected(page) == listed(page) == list(table.episode_index[table.jerk <= bound])

    expect(page.locator("#scatter .point")).to_have_count(len(listed(page)))
    best = table[table.jerk_level == 3].episode_index.iloc[-1]
    page.locator("#scatter .point").last.click(force=True)
    expect(page.locator("#heading h2")).to_have_text(f"Episode {best}")


def test_flagged_episodes_come_first_with_their_reasons_before_anything_is_scored(tmp_path, serve, visit):
    episodes = so101_episodes(12)
    episodes[7] = {key: np.vstack([values[:1].repeat(150, 0), values]) for key, values in episodes[7].items()}
    page = visit(serve(build(tmp_path / "data", episodes)).url)
    expect(page.locator("#histograms")).to_contain_text("curate score")
    card = page.locator(".flag", has_text="Episode 7")
    expect(card).to_contain_text("s idle at the start")
    card.click()
    band, area = (page.locator(each).bounding_box() for each in (".band.idle", ".lanes-area"))
    assert band["width"] / area["width"] == pytest.approx(150 / len(episodes[7]["action"]), abs=0.03)


def test_a_long_table_builds_only_the_rows_in_sight(tmp_path, serve, visit):
    page = visit(serve(build(tmp_path / "data", so101_episodes(600, length=(10, 12)), per_file=600)).url)
    page.keyboard.press("End")
    assert listed(page)[-1] == 599
    assert len(listed(page)) < 30
