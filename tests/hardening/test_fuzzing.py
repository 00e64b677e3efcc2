"""Whatever the metadata or an option says: a result or a clear error, and a refusal changes nothing."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import curate
from curate.episode_list import parse_episodes
from curate.labels.where import matches
from tests.hardening.support import EFFORT, VERSIONS, WRITES
from tests.support import file_bytes

ODD = [None, True, -1, 0, 2, 0.5, 1e308, 10**30, float("nan"), "", "x", "7", "\ud800", [], [None], [[1]], {}, {"a": []}]
ONCE_FAILED = 1, 255, 269, 649, 1324  # seeds
COMMANDS = WRITES | {
    "inspect": curate.inspect,
    "show": curate.show.results,
    "select": lambda root: curate.select.results(root, by="jerk", top="50%"),
    "score video": lambda root: curate.score.results(root, "video"),
    "report": lambda root: curate.report(root, output=root.parent / "page.html"),
    "append it": lambda root: curate.append.results(root.parent / "more", root),
}


def pick(random, items):
    return items[random.integers(len(items))]


def mutated(random, value):
    """With one part, at any depth, replaced or left out."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.15:
        return pick(random, ODD)
    key = pick(random, list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.15:
        del value[key]
    else:
        value[key] = mutated(random, value[key])
    return value


def damage(random, path):
    if path.suffix == ".json":
        path.write_text(json.dumps(mutated(random, json.loads(path.read_text()))))
    elif path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        rows[at] = mutated(random, rows[at := random.integers(len(rows))])
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        table = pq.read_table(path)
        name = pick(random, [name for name in table.column_names if "stats/" not in name or random.random() < 0.05])
        table = table.drop_columns([name])
        with suppress(OverflowError, UnicodeError, pa.ArrowException):
            own = pick(random, ODD)
            table = table.append_column(name, pa.array([own] * len(table))) if own != {} else table
        pq.write_table(table, path)


@pytest.mark.parametrize("seed", sorted({*range(60 * EFFORT), *ONCE_FAILED}))
def test_damaged_metadata(desks, tmp_path, seed):
    random = np.random.default_rng(seed)
    root = shutil.copytree(desks[pick(random, VERSIONS)], tmp_path / "desk") / "dataset"
    files = [path for path in sorted(root.glob("meta/**/*.*")) if path.suffix != ".txt"]
    damage(random, pick(random, [*files, *[root / "meta/info.json", root / "meta/curate.json"] * 2]))
    for name in random.choice(list(COMMANDS), 2, replace=False):
        before = file_bytes(root)
        try:
            COMMANDS[name](root)
        except curate.CurateError:
            assert file_bytes(root) == before, name


@settings(max_examples=300 * EFFORT)
@given(st.text(max_size=30) | st.text("jerk_lv ()[]<>=!&|'\"\\-+*/.,019e\n\0", max_size=30))
def test_any_text_as_a_condition_or_an_episode_list(text):
    with suppress(curate.CurateError):
        assert matches(text, {"jerk": np.array([1, np.nan]), "e": np.array(["a", "b"])}).shape == (2,)
    with suppress(curate.CurateError):
        assert {*parse_episodes(text, range(10))} <= {*range(10)}
