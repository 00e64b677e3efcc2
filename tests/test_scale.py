"""What changes on large datasets: the kept survey, giant row groups, and the limits."""

import json
import resource
import subprocess
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import curate
from curate.commands import inspect, survey, survey_cache
from curate.commands.flags import checks
from curate.commands.reporting.session import Snapshot
from curate.dataset import builder, rewrite, transaction
from tests.builders import build, so101_episodes
from tests.push.support import shift_timestamps
from tests.support import content, data_files, edit_json, file_bytes, frames


@pytest.fixture
def surveys(monkeypatch):
    """Keeps the survey of any dataset, and lists each pass over the frames."""
    passes, read = [], survey.read_episodes
    monkeypatch.setattr(survey_cache, "FEWEST_FRAMES", 0)
    monkeypatch.setattr(survey, "read_episodes", lambda *arguments: passes.append(1) or read(*arguments))
    return passes


def session(root):
    yield curate.score(root, "jerk,speed")
    yield curate.label(root, "eef_speed", segments=True)
    yield curate.mark(root, failed="2")
    yield curate.show(root)
    yield curate.label(root, "jerk", bins=3, prompt=True)
    yield curate.select(root, by="jerk", top="50%", trim_idle="both", output=root.with_suffix(".best"))
    yield curate.score(root, "jerk", joint_unit="normalized")
    curate.drop(root, "speed")
    yield curate.show(root)
    curate.drop(root, all=True)
    yield curate.mark(root, failed="3")
    yield curate.select(root, random=True, top=5)


def test_a_kept_survey_changes_no_result(tmp_path, request):
    episodes = so101_episodes(12)
    episodes[5]["observation.state"][20] = np.nan
    fresh, kept = (build(tmp_path / name / "set", episodes) for name in ("fresh", "kept"))
    expected = list(session(fresh))
    passes = request.getfixturevalue("surveys")
    assert all(mine.equals(theirs) for mine, theirs in zip(session(kept), expected, strict=True))
    assert content(kept) == content(fresh)
    assert frames(kept.with_suffix(".best")).equals(frames(fresh.with_suffix(".best")))
    passes.clear()
    curate.mark(kept, failed="4")
    assert list(curate.show(kept).success.dropna()) == [0, 0] and not passes


def test_an_edit_or_a_damaged_cache_means_a_new_survey(small, surveys):
    before = curate.score(small, "jerk")
    for path in curate.cache.folder("surveys").iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    assert curate.show(small).equals(before) and curate.show(small).equals(before) and len(surveys) == 2
    shift_timestamps(small)
    assert curate.show(small).jerk.isna().any() and len(surveys) == 3


def test_an_edit_during_a_write_is_noticed(v3, surveys, monkeypatch):
    curate.score(v3, "jerk")
    apply = transaction._apply

    def interfered(*arguments):
        apply(*arguments)
        time.sleep(0.02)  # a tick of the file system's clock
        shift_timestamps(v3)

    monkeypatch.setattr(transaction, "_apply", interfered)
    curate.panel(v3, "good", "0-3")
    assert curate.show(v3).jerk.isna().any()


def test_the_lists_checks_are_kept_until_the_motion_changes(tmp_path, surveys, monkeypatch):
    episodes = so101_episodes(12)
    episodes[5]["observation.state"][20] = np.nan
    episodes[7] = {key: np.vstack([values[:1].repeat(150, 0), values]) for key, values in episodes[7].items()}
    root, passes, read = build(tmp_path, [*episodes, episodes[2]]), [], checks.read_episodes
    monkeypatch.setattr(checks, "read_episodes", lambda *arguments: passes.append(1) or read(*arguments))
    curate.score(root, "speed")
    first = Snapshot(root).flagged
    assert [at for at, _ in first] == [5, 12, 7] and len(surveys) == 1
    curate.score(root, "jerk")
    curate.mark(root, succeeded="3")
    assert Snapshot(root).flagged == first and len(passes) == 1
    info = root / "meta/info.json"
    changes = [
        lambda: shift_timestamps(root),
        lambda: edit_json(info, lambda content: content.update(fps=15)),
        lambda: edit_json(info, lambda content: content["features"]["observation.state"]["names"].reverse()),
        lambda: curate.inspect(root, joints="observation.state[1:4]"),
        lambda: [path.write_bytes(b"") for path in curate.cache.folder("checks").iterdir()],
    ]
    for count, change in enumerate(changes, 2):
        change()
        assert Snapshot(root).flagged and len(passes) == count


def test_a_scorer_cannot_read_a_label(v3):
    curate.score(v3, "jerk")

    @curate.scorer(unit="", prefer="lower", needs="curate.jerk_level")
    def second_hand(episode):
        return episode.column("curate.jerk_level").mean()

    with pytest.raises(curate.CurateError, match="cannot rest on a label"):
        curate.score(v3, second_hand)


def test_shared_faults_are_found_in_a_sample(tmp_path, monkeypatch):
    episodes = so101_episodes(12)
    for episode in episodes:
        episode["observation.state"][:, 2] = 5
    whole = curate.inspect(root := build(tmp_path, episodes))
    monkeypatch.setattr(inspect, "MOST_CHECKED", 4)
    assert any("never changes" in fault for fault in whole["faults"]) and curate.inspect(root) == whole


def test_a_giant_row_group_is_written_as_several(v3, tmp_path, monkeypatch):
    curate.score(v3, "jerk", output=tmp_path / "whole")
    monkeypatch.setattr(rewrite, "GIANT_BYTES", 20_000)
    curate.select(v3, episodes="0-11", output=tmp_path / "subset")
    assert frames(tmp_path / "subset")["action"].equals(frames(v3)["action"])
    curate.score(v3, "jerk")
    assert frames(v3).equals(frames(tmp_path / "whole"))
    assert [pq.ParquetFile(path).num_row_groups > 2 for path in data_files(v3)] == [True, True, False]


def test_working_in_small_parts_changes_nothing(tmp_path, monkeypatch):
    source = build(tmp_path / "source", so101_episodes(7), version="v2.1")
    listing = source / "meta/episodes.jsonl"
    rows = [json.loads(line) for line in listing.read_text().splitlines()]
    rows[0]["grade"], rows[5]["grade"], rows[6]["operator"] = 1, 2.5, "Ada"  # which only some parts have
    listing.write_text("".join(json.dumps(row) + "\n" for row in rows))
    curate.score(source, "jerk")
    curate.select(source, format="v3.0", output=tmp_path / "whole")
    monkeypatch.setattr(builder, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(rewrite, "STEP_BYTES", 10)
    curate.select(source, format="v3.0", output=tmp_path / "parts")
    assert frames(tmp_path / "parts").equals(frames(tmp_path / "whole"))
    whole, parts = (pq.read_table(tmp_path / name / "meta/episodes").to_pydict() for name in ("whole", "parts"))
    assert parts == whole and parts["grade"] == [1, None, None, None, None, 2.5, None]


def endless_episode(root):
    """Six million frames in a few kilobytes."""
    last = frames(root)[-1:].take(np.zeros(250_000, int))
    with pq.ParquetWriter(root / "data/chunk-000/file-003.parquet", last.schema) as writer:
        for _ in range(24):
            writer.write_table(
                last.set_column(last.column_names.index("episode_index"), "episode_index", [[99] * len(last)])
            )


def countless_episodes(root):
    pq.write_table(pa.table({"episode_index": np.arange(2_000_001)}), root / "data/chunk-000/file-003.parquet")
    edit_json(root / "meta/info.json", lambda info: info.update(total_episodes=2_000_013))


def countless_frames(root):
    """A hundred links to a file of twenty million rows."""
    pq.write_table(pa.table({"episode_index": np.zeros(20_000_000, np.int8)}), first := root / "data/rows.parquet")
    for number in range(100):
        (root / f"data/rows-{number}.parquet").hardlink_to(first)
    edit_json(root / "meta/info.json", lambda info: info.update(total_frames=2_020_000_000))


@pytest.mark.skipif(sys.platform != "linux", reason="sets a memory cap")
@pytest.mark.parametrize(
    ("grow", "limit"),
    [
        (endless_episode, "Episode 99 has more than 5,000,000 frames"),
        (countless_episodes, "2,000,000 episodes"),
        (countless_frames, "1,000,000,000 frames"),
    ],
)
def test_past_a_limit_is_refused_under_a_memory_cap(v3, grow, limit):
    grow(v3)
    before = file_bytes(v3)
    done = subprocess.run(
        [sys.executable, "-m", "curate", "score", v3, "--attr", "jerk"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 2 and limit in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert file_bytes(v3) == before
