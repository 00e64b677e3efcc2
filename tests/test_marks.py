"""Marks, panels, and getting them back after `drop`."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curate
from curate.episode_list import format_episodes, parse_episodes
from curate.labels.spreadsheet import read_marks
from tests.builders import build, so101_episodes
from tests.support import content, file_bytes, frames

EXPECTED = {"success": {0: 1, 3: 0, 7: 1}, "rating": {0: 4.5, 3: 1234.5}}
CLEAN = "episode_index,success,rating\n0,true,4.5\n3,false,1234.5\n7,true,\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Episode;Success;Rating;Notes\n0;WAHR;4,5;schön gegriffen\n3;FALSCH;1.234,5;Würfel fällt\n7;WAHR;;\n".encode(
            "cp1252"
        ),
        *(CLEAN.replace("true", yes).replace("false", no).encode() for yes, no in ("✓✗", "✅❌")),
        b"sep=;\nepisode;success;rating\n0;1;4.5\n3;0;1234.5\n7;1;n/a\n",
        b'Results, week 3,,\n,,\nEpisode #, Success?, Rating,\n0, Yes, 4.5,\n\n3, NO, "1,234.5",\n7, y,,\n,,,\n',
        b",episode_index,success,rating\n0,0.0,1.0,4.5\n1,3.0,0.0,1234.5\n2,7.0,1.0,NaN\n",
        b"rating,day,episode,success\n4.5,2026-01-02,episode_000000,pass\n1.2345e3,2026-01-03,episode_000003,fail\n,,7,ok\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, saved):
    (tmp_path / "marks.csv").write_bytes(saved)
    assert read_marks(tmp_path / "marks.csv", None) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode,success\n1,yse\n", "line 2: success is 'yse'"),
        ("episode,success\n1,2\n", "neither true nor false"),
        ("episode,success\n1,yes\n1,no\n", "line 3.*another value"),
        ("episode,success\n99,yes\n", "no episode 99"),
        ("episode,success\n1.5,yes\n", "not an episode number"),
        ("episode;weight\n1;1,234\n", "decimal mark or a thousands mark"),
        ("episode,weight\n1,1,5\n", "more values than the header"),
        ("episode,weight\n1,1e99\n", "not a number that fits"),
        ("episode,weight\n1,3\n2,4\n3,five\n", "line 4"),
        ('episode,success,notes\n1,yes,"5 inch\n2,no,x\n', "quote is not closed"),
        ("episode,rating\n1,3\n2,4\n3,good\n", "among numbers"),
        ("episode,a,a\n1,1,2\n", "two columns"),
        ("episode,notes\n1,dropped it\n", "no column of numbers"),
        ("episode,2nd try\n1,1\n", "cannot name a label"),
        ("1,yes\n2,no\n", "no header row"),
        ("", "no header row"),
    ],
)
def test_an_unclear_csv_is_refused(v3, tmp_path, text, message):
    (tmp_path / "marks.csv").write_text(text)
    before = file_bytes(v3)
    with pytest.raises(curate.CurateError, match=message):
        curate.mark(v3, tmp_path / "marks.csv")
    assert file_bytes(v3) == before


@given(st.sets(st.integers(0, 60), min_size=1))
def test_episode_lists_round_trip(episodes):
    assert parse_episodes(format_episodes(episodes), range(61)) == sorted(episodes)


@given(st.text("0123456789-,; []x\u2013", max_size=25))
def test_any_episode_list_gives_episodes_or_an_error(text):
    try:
        episodes = parse_episodes(text, range(20))
    except curate.CurateError:
        return
    assert episodes
    assert set(episodes) <= set(range(20))


def test_marks_add_up_and_rebin_the_scores(small):
    curate.score(small, "jerk")
    curate.mark(small, failed="3, 7")
    curate.mark(small, succeeded="0-1")
    shown = curate.show(small)
    np.testing.assert_array_equal(shown.success[:5], [1, 1, np.nan, 0, np.nan])
    assert list(shown.episode_index[shown.jerk_level == -1]) == [3, 7]
    assert list(shown.jerk_level) == list(curate.score(small, "jerk", dry_run=True).jerk_level)
    assert list(curate.mark(small, unknown=[3], succeeded="rest").success.fillna(-9)) == [
        1,
        1,
        1,
        -9,
        1,
        1,
        1,
        0,
        1,
        1,
        1,
        1,
    ]
    curate.drop(small, "success")
    assert min(frames(small)["curate.jerk_level"].to_pylist()) == 0
    with pytest.raises(curate.CurateError, match="two outcomes"):
        curate.mark(small, failed=[1], succeeded=[1])


def test_only_its_producer_replaces_a_label(v3, tmp_path):
    (tmp_path / "marks.csv").write_text(CLEAN)
    curate.mark(v3, tmp_path / "marks.csv")
    curate.score(v3, "jerk", name="whole_jerk", span="full")
    refusals = {
        "rating": "by mark",
        "whole_jerk": "by score",
        "jerk": "reserved",
        "a_level": "reserved",
        "A": "cannot name",
    }
    for name, message in refusals.items():
        with pytest.raises(curate.CurateError, match=message):
            curate.score(v3, "speed", name=name)


def test_drop_saves_what_mark_restores_even_after_renumbering(v3, tmp_path):
    original = content(v3)
    (tmp_path / "marks.csv").write_text(CLEAN)
    curate.mark(v3, tmp_path / "marks.csv", prefer="lower")
    curate.panel(v3, "trusted", "0-1,5")
    curate.score(v3, "jerk", joint_unit="degrees")
    saved = curate.drop(v3, all=True)["saved"]
    assert content(v3) == original

    moved = build(tmp_path / "moved", so101_episodes(2, seed=5) + so101_episodes(12)[1:], version="v2.1")
    found = curate.mark(moved, saved)
    assert found.dropna(subset="success").set_index("episode_index").success.to_dict() == {4: 0, 8: 1}
    assert found.attrs["labels"]["rating"]["prefer"] == "lower"
    assert curate.panel(moved, "trusted") == [2, 6]
    assert curate.inspect(moved)["options"] == {"joint_unit": "degrees"}
    with pytest.raises(curate.CurateError, match="None of the file's episodes"):
        curate.mark(build(tmp_path / "other", so101_episodes(12, seed=9)), saved)


def test_a_panel_tells_copies_apart_and_touches_no_frames(tmp_path):
    root = build(tmp_path, so101_episodes(3) * 2)
    before = file_bytes(root)
    curate.panel(root, "second", [4])
    assert curate.panel(root, "second") == [4]
    assert {name: data for name, data in file_bytes(root).items() if name != "meta/curate.json"} == before
    curate.panel(root, "second", delete=True)
    assert file_bytes(root) == before


def test_an_exported_table_keeps_text_as_text_and_can_be_marked_from(tmp_path):
    root = build(tmp_path / "set", so101_episodes(4), tasks=['=HYPERLINK("x")', "größer, höher"] * 2)
    curate.score(root, "jerk")
    expected = curate.mark(root, failed=[1], succeeded=[2]).success
    curate.show(root, csv=tmp_path / "labels.csv")
    rows = list(csv.DictReader((tmp_path / "labels.csv").read_text("utf-8-sig").splitlines()))
    assert {row["task"] for row in rows} == {'\'=HYPERLINK("x")', "größer, höher"}
    assert rows[-1]["episode_index"] == "1"
    curate.drop(root, all=True)
    np.testing.assert_array_equal(curate.mark(root, tmp_path / "labels.csv").success, expected)


@pytest.mark.parametrize(
    "text",
    [
        "episode,failed,day\n#1,yes,20250103\n#2,no,20250105\n",
        "episode,outcome\n1,failure\n2,success\n",
        "episode,success,kind\n1,0,dropped\n2,1,success\n",
    ],
)
def test_other_ways_to_write_an_outcome(tmp_path, text):
    (tmp_path / "marks.csv").write_text(text)
    assert read_marks(tmp_path / "marks.csv", None) == {"success": {1: 0, 2: 1}}


def test_an_export_replaces_only_an_earlier_export(v3, tmp_path):
    curate.score(v3, "jerk")
    for _ in range(2):
        curate.show(v3, csv=tmp_path / "labels.csv")
    added_to = (tmp_path / "labels.csv").read_bytes().replace(b",reason,", b",notes,reason,")
    for mine in (CLEAN.encode(), added_to):
        (tmp_path / "mine.csv").write_bytes(mine)
        with pytest.raises(curate.CurateError, match="not a table that curate wrote"):
            curate.show(v3, csv=tmp_path / "mine.csv")
