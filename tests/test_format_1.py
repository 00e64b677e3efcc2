"""A dataset with every kind of label, as format 1 stored it, opens whole. Its folder is never written again."""

import shutil
from pathlib import Path

import pytest

import curate
from tests.support import frames, read_json, task_texts

STORED = Path(__file__).with_name("format_1")
EXPECTED = read_json(STORED / "expected.json")


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(STORED / "dataset", tmp_path / "dataset")


def test_it_reads_as_it_did_and_nothing_is_stale(root, caplog):
    assert curate.show.results(root).records == [pytest.approx(record) for record in EXPECTED["labels"]]
    assert curate.read_pairs(root).to_dict("list") == EXPECTED["pairs"]
    found = curate.inspect(root)
    assert (found["panels"], found["options"]) == ({"good": [0, 1, 4]}, {"joint_unit": "degrees"})
    assert not caplog.messages


def test_a_new_label_leaves_the_stored_ones(root):
    curate.score(root, "speed")
    before = frames(STORED / "dataset")
    assert frames(root).select(before.column_names).equals(before)
    assert task_texts(root) == task_texts(STORED / "dataset")


def test_its_saved_marks_come_back(root):
    curate.drop(root, all=True)
    assert {*task_texts(root)} == {"pick"} and not (root / "scores/curate.parquet").exists()
    marked = curate.mark.results(root, file=STORED / "marks.json").records
    for name in ("rating", "success"):
        assert [record[name] for record in marked] == [record[name] for record in EXPECTED["labels"]]
    assert curate.panel(root, "good") == [0, 1, 4]
