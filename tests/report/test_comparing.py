"""Anchor moments, preference pairs, and labels that vary by frame."""

import numpy as np
import pytest
from playwright.sync_api import expect

import curate
from curate.commands.pair_tables import pair_file
from curate.commands.workspace import open_workspace
from tests.report.support import curve, episode_address, filmed, get, shown
from tests.support import frames

LENGTH = 40


def test_a_weak_frame_is_shown_beside_the_anchor_moment_that_it_matched(tmp_path, serve, visit, monkeypatch):
    pytest.importorskip("torch")
    root = filmed(tmp_path / "filmed", ["h264"], [LENGTH] * 5)
    options = {"cameras": "none", "steps": 10, "draws": 1}
    curate.score_influence(root, "0,1", **options)
    weakest = curate.score_influence(root, "0,1", explain=[3], **options).attrs["weakest"]
    own, theirs = weakest[1]["frame"], weakest[1]["anchor_episode"] * LENGTH + weakest[1]["anchor_frame"]

    server = serve(root)
    (label,) = get(episode_address(server, 3)).json()["labels"]
    stored = np.array(frames(root)["curate.frame_influence"])[3 * LENGTH : 4 * LENGTH]
    np.testing.assert_allclose(curve(label["values"]), stored, atol=1e-4)
    page = visit(server.url + "#episode=3")
    expect(page.locator(".moments .row b")).to_have_text([f"{moment['seconds']:.1f} s" for moment in weakest])
    page.locator(".moments .row button").nth(1).click()
    expect(page.locator(".match")).to_contain_text(f"at {weakest[1]['seconds']:.1f} s is most like")
    assert (shown(page.locator("#cameras video")), shown(page.locator(".match video"))) == (3 * LENGTH + own, theirs)
    page.get_by_text("Compare side by side").click()
    expect(page.locator("dialog video")).to_have_count(2)
    assert [shown(video) for video in page.locator("dialog video").all()] == [3 * LENGTH + own, theirs]

    def matches(dataset, episode):
        return get(episode_address(serve(dataset), episode)).json()["labels"][0].get("matches")

    curate.select(root, episodes="1,3", output=tmp_path / "subset")
    anchors = {each["episode"]: each["at"] for each in label["matches"]["anchors"]}
    assert [each["at"] for each in matches(tmp_path / "subset", 1)["anchors"]] == [[None, 0][e] for e in anchors]
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("CURATE_CACHE", str(tmp_path / "another machine"))
        curate.score_influence(root, "2,4", **options)
    assert matches(root, 3) is None


def test_pairs_play_side_by_side(tmp_path, serve, visit):
    root = filmed(tmp_path / "filmed", ["h264"], [LENGTH] * 3)
    sides = {"preferred": ([2, 0], [5, 20], [10, 15], [0.9, 0.8]), "rejected": ([1, 2], [25, 3], [10, 4], [0.1, 0.2])}
    parts = ("episode", "start", "length", "score")
    columns = {f"{s}_{p}": np.array(v) for s, values in sides.items() for p, v in zip(parts, values, strict=True)}
    with open_workspace(root, dry_run=False) as space:
        space.read()
        space.save(side_files=pair_file(space, "judge", columns, {"labelled_by": "model", "model": "<b>small</b>"}))

    page = visit(serve(root).url + "#pairs")
    expect(page.locator("#pair > header")).to_contain_text("labelled by: model · model: <b>small</b>")

    def at_frame(frame):
        expect(page.locator("#pair video:not(.loading)")).to_have_count(2)
        for key in ["Shift+ArrowLeft"] + ["ArrowRight"] * frame:
            page.keyboard.press(key)
        return [shown(video) for video in page.locator("#pair video").all()]

    assert at_frame(2) == [2 * LENGTH + 5 + 2, LENGTH + 25 + 2]
    page.keyboard.press("j")
    assert at_frame(6) == [20 + 6, 2 * LENGTH + 3 + 3]  # the shorter one rests on its last frame
    page.locator("#pair").get_by_text("Episode 2").click()
    expect(page.locator("#why")).to_contain_text("preferred in 1 of 2 pairs")


def test_any_label_that_varies_by_frame_gets_a_plot(scored, serve, visit):
    curate.label(scored, "jerk", segments=True)
    page = visit(serve(scored).url + "#episode=0")
    lane = page.locator(".lane", has_text="jerk_segment")
    lane.wait_for(state="attached")
    page.keyboard.press("Shift+ArrowRight")
    stored = frames(scored)["curate.jerk_segment"].to_pylist()
    assert float(lane.locator("output").text_content()) == pytest.approx(stored[30], abs=0.01 * max(stored[:90]))
