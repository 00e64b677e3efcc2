"""The recipes' quick runs, their simulators against the stock ones, and their intervals."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import curate
from tests.support import shared

metaworld = pytest.importorskip("metaworld")

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.fixture(autouse=True)
def kit(monkeypatch):
    monkeypatch.syspath_prepend(RECIPES)


def run(recipe, folder, *options, code=0):
    command = [sys.executable, RECIPES / f"{recipe}.py", "--quick", "--output", folder, *options]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    if code:
        return done.stderr
    assert (folder / "results.md").read_text() in done.stdout
    assert (folder / "results.png").read_bytes().startswith(b"\x89PNG")
    return pd.read_csv(folder / "rollouts.csv")


def test_qcp_follows_the_level_and_resumes(tmp_path):
    rows = run("qcp", tmp_path)
    times = rows.groupby(["method", "round", "level"])["completion_time"].mean()
    assert times["QCP", 0, 3] < 0.8 * times["QCP", 0, 0]
    assert times["QCP", 1, 3] < 0.9 * times["accumulated BC", 0, 3]
    first = rows.query("method == 'QCP' and round == 0 and level == 3")
    lineage = tmp_path / "seed-0/QCP-completion_time"
    assert len(curate.show(lineage / "round-0/grown")) == 40 + first["success"].sum() > 45

    shutil.rmtree(lineage / "round-1")
    trained = (lineage / "round-0/policy.pt").stat().st_mtime_ns
    pd.testing.assert_frame_equal(run("qcp", tmp_path), rows)
    assert (lineage / "round-0/policy.pt").stat().st_mtime_ns == trained
    assert "holds a run with steps 350" in run("qcp", tmp_path, "--steps", "9", code=2)


def test_qoq_keeps_the_good_episodes_and_trains_a_better_policy(tmp_path):
    means = run("qoq", tmp_path).groupby("method")[["purity", "success"]].mean()
    assert list(means["purity"][["all data", "true successes"]]) == [0.5, 1]
    assert means["purity"]["influence"] >= 0.7
    assert means["success"]["influence"] > means["success"]["all data"]


def test_pgpg_prefers_successes_without_seeing_them_and_gains(tmp_path):
    success = run("pgpg", tmp_path).groupby("method")["success"].mean()
    assert success["PGPG"] > success["pretrained"]
    dataset = tmp_path / "seed-0/labelled"
    assert not [key for key in curate.read_episodes(dataset)[0] if "success" in key]
    good, pairs = (
        np.r_[[True] * 8, pd.read_csv(tmp_path / "seed-0/outcomes.csv")["success"]],
        curate.read_pairs(dataset),
    )
    preferred, rejected = good[pairs["preferred_episode"]], good[pairs["rejected_episode"]]
    assert preferred[preferred != rejected].mean() > 0.8


def test_another_folder_is_left_alone(tmp_path, monkeypatch, capsys):
    (tmp_path / "mine.txt").write_text("mine")
    monkeypatch.setattr(sys, "argv", ["qoq.py", "--output", str(tmp_path)])
    monkeypatch.setattr("logging.Logger.setLevel", lambda *_: None)
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(RECIPES / "qoq.py"), run_name="__main__")
    assert "has other content" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_the_lean_step_is_meta_worlds_own():
    from kit.pick_place import PickPlace
    from kit.simulator import observations

    sim = PickPlace()
    (good,) = sim.demonstrations(1, seed=0)
    for episode, succeeds in [(good, True), *((bad, False) for bad in sim.failures([good] * 3, seed=0))]:
        sim.env.seed(episode["start"])
        seen, outcomes = [sim.env.reset()[0]], []
        for action in episode["action"]:
            observation, *_, info = sim.env.step(action)
            seen, outcomes = [*seen, observation], [*outcomes, info["success"]]
        np.testing.assert_allclose(
            observations(episode)[:, :7], np.array(seen)[:-1, :7], atol=5e-3
        )  # contacts amplify rounding
        assert outcomes == [False] * (len(good["action"]) - 1) + [succeeds]


def test_pusht_demonstrations_replay_and_pictures_give_the_blocks_pose(tmp_path):
    from kit.push_t import Board, PushT
    from kit.simulator import SCENE, observations

    sim = PushT(str(shared("data/pusht_human_v3")))
    demos = sim.demonstrations(2, seed=0)
    board = Board(0).place(observations(demos[0])[0])
    for action in demos[0]["action"][:40]:
        board.step(action)
    np.testing.assert_allclose(board.observe(), observations(demos[0])[40], atol=2)
    assert [len(each[SCENE]) for each in sim.failures(demos, seed=0)] == [len(each[SCENE]) for each in demos]

    filmed = ({key: values for key, values in sim.film(each).items() if key != SCENE} for each in demos)
    root = curate.write_episodes(tmp_path / "pictures", filmed, fps=10, task="push")
    errors = np.vstack([read[SCENE] - true[SCENE] for read, true in zip(PushT(str(root)).recorded, demos, strict=True)])
    assert np.median(np.hypot(errors[:, 0], errors[:, 1])) < 3
    assert np.cos(errors[:, 2]).min() > np.cos(np.radians(8))


def test_intervals_match_the_binomial_and_widen_when_seeds_disagree():
    from kit import results

    alike = pd.DataFrame({"seed": np.repeat([1, 2, 3], 100), "success": np.tile([0, 1], 150)})
    half = 1.96 * 0.5 / np.sqrt(300)
    np.testing.assert_allclose(
        results.bounds(results.draws(alike, "success")), [0.5, 0.5 - half, 0.5 + half], atol=0.008
    )
    apart = alike.assign(success=np.repeat([0, 0.5, 1], 100))
    assert results.interval(results.draws(apart, "success")) == "0.5 (0 to 1)"
    shifted = apart.assign(success=apart["success"] + 0.25)
    assert (
        results.interval(results.draws(shifted, "success") - results.draws(apart, "success")) == "0.25 (0.25 to 0.25)"
    )
