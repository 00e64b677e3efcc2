import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curate
from curate.labels.where import matches
from tests.builders import build, so101_episodes
from tests.support import cli, file_bytes


def chosen(root, **options):
    return list(curate.select(root, **options).episode_index)


@pytest.fixture
def tasks(tmp_path):
    """Twenty quick episodes of one task, and ten slow ones of another."""
    episodes = so101_episodes(20, length=(60, 78)) + so101_episodes(10, length=(200, 250))
    root = build(tmp_path / "tasks", episodes, tasks=["short"] * 20 + ["long"] * 10)
    curate.score(root, "speed,jerk")
    return root


def test_the_best_of_each_task(tasks, caplog):
    shown, before = curate.show(tasks), file_bytes(tasks)
    best = [*shown[:20].nsmallest(14, "jerk").index, *shown[20:].nsmallest(7, "jerk").index]
    assert chosen(tasks, by="jerk", top="70%") == chosen(tasks, by="jerk", top=21) == sorted(best)
    assert chosen(tasks, by="jerk", top=0.7) == sorted(best)
    assert "loses" not in caplog.text
    assert max(chosen(tasks, by="speed", top=10, within="none")) < 20
    assert "loses 1 task entirely: 'long'" in caplog.text
    assert file_bytes(tasks) == before


def test_unranked_episodes_never_count_as_best(tasks):
    best = chosen(tasks, by="jerk", top=3)
    curate.mark(tasks, failed=best)
    for random in (False, True):
        assert chosen(tasks, by="jerk", top="100%", random=random) == sorted(set(range(30)) - set(best))


def test_ties_at_the_cut_are_named(tasks, tmp_path, caplog):
    (tmp_path / "ratings.csv").write_text("episode,rating\n" + "".join(f"{n},{n // 5}\n" for n in range(20)))
    curate.mark(tasks, tmp_path / "ratings.csv")
    assert chosen(tasks, by="rating", top=5) == [15, 16, 17, 18, 19] and "left out have" not in caplog.text
    assert chosen(tasks, by="rating", top=7) == [10, 11, 15, 16, 17, 18, 19]
    assert "3 episodes that are left out have the same rating" in caplog.text


def test_the_random_control_has_the_same_size_in_each_task(tasks):
    first, again, other = (chosen(tasks, top="50%", random=True, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert (sum(episode < 20 for episode in first), len(first)) == (10, 15)


def test_small_tasks_are_pooled(tmp_path):
    root = build(tmp_path, so101_episodes(12), tasks=[f"wording {n}" for n in range(12)])
    best = curate.score(root, "jerk").query("jerk_level == 3")
    assert chosen(root, by="jerk", top="25%") == list(best.index)


def test_conditions_and_lists_narrow_the_choice(tasks):
    shown = curate.show(tasks)
    assert chosen(tasks, where="jerk_level >= 2 and speed < 0.3") == list(
        shown.query("jerk_level >= 2 and speed < 0.3").index
    )
    assert chosen(tasks, where="task == 'long'", episodes="15-22") == [20, 21, 22]
    assert chosen(tasks, episodes="0-7", by="jerk", top=2) == sorted(shown[:8].nsmallest(2, "jerk").index)


COLUMNS = {
    "a": np.float32([1, 2, 4.1, np.nan]),
    "return": np.float32([1, 0, 1, np.nan]),
    "task": np.array(["x y", "and", "y", ""]),
}


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a > 1", [1, 2]),
        ("not a > 1", [0]),
        ("a != 1", [1, 2]),
        ("a = 4.1", [2]),
        ("1 < curate.a <= 2", [1]),
        ("a < 2 OR task == ''", [0, 3]),
        ("a > 1 && return", [2]),
        ("return == False", [1]),
        ("a * 2 - 1 in (1, 3)", [0, 1]),
        ("a not in [1]", [1, 2]),
        ("'y' in task", [0, 2]),
        ('task == "and"', [1]),
        ("a > -1e3", [0, 1, 2]),
    ],
)
def test_conditions(condition, expected):
    assert list(np.flatnonzero(matches(condition, COLUMNS))) == expected


@pytest.mark.parametrize(
    "condition", ["", "a", "a >", "b > 1", "task > 1", "a.real > 0", "open('x')", "9**9**9 > a", "(" * 500]
)
def test_bad_conditions(condition):
    with pytest.raises(curate.CurateError, match="--where"):
        matches(condition, COLUMNS)


@given(
    st.lists(
        st.sampled_from(
            [
                "a",
                "task",
                "return",
                "1",
                ".5",
                "'y'",
                "(",
                ")",
                "[",
                "]",
                ",",
                "<",
                "==",
                "in",
                "not",
                "and",
                "or",
                "-",
                "/",
                "*",
                "\x00",
                "é",
            ]
        ),
        max_size=9,
    )
)
def test_any_condition_gives_episodes_or_an_error(words):
    try:
        assert matches(" ".join(words), COLUMNS).shape == (4,)
    except curate.CurateError as error:
        assert "--where" in str(error)


def test_losing_a_stretch_or_a_region_is_reported(tmp_path, caplog):
    episodes = so101_episodes(40)
    for number in range(0, 40, 7):
        episodes[number] = {key: values + np.eye(6)[0] * 45 for key, values in episodes[number].items()}
    root = build(tmp_path, episodes)
    curate.select(root, top="70%", random=True)
    assert "loses" not in caplog.text
    curate.select(root, episodes="0-19,30-39")
    assert "nothing is kept of episodes 20-29" in caplog.text
    curate.select(root, episodes=[number for number in range(40) if number % 7])
    assert "no kept episode starts as episodes 0,7,14,21,28,35 do" in caplog.text


def test_the_printed_command_keeps_the_folders_name_as_text(tmp_path):
    root = build(tmp_path / "my $(data); set", so101_episodes(6))
    words = shlex.split(cli("select", root, "--episodes", "1,3-4").stdout.splitlines()[-1])
    assert {"lerobot-train", f"--dataset.root={root}", "--dataset.episodes=[1,3,4]"} <= set(words)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say which"),
        ({"by": "jerk"}, "how many"),
        ({"top": 3}, "needs a ranking"),
        ({"by": "jerk", "top": "150%"}, "--top takes"),
        ({"by": "jerk", "top": 0}, "--top takes"),
        ({"where": "idle_start < 1"}, "Score it first"),
        ({"where": "jerk < 0"}, "No episode"),
        ({"episodes": "1", "trim_idle": "both"}, "--output"),
    ],
)
def test_bad_options(tasks, options, message):
    with pytest.raises(curate.CurateError, match=message):
        curate.select(tasks, **options)
