import json
import subprocess
import sys

import av
import numpy as np
import pytest

import curate
from curate.simulation import episodes as simulation
from tests.builders import build, so101_episodes
from tests.support import cli, file_bytes, frames


def test_an_afternoon_in_the_datasets_folder(real):
    root = real("bi_so101_v3")
    out = cli("score", "--attr", "jerk", cwd=root).stdout
    ranked = curate.show(root, by="jerk")
    rows = [line.split() for line in out.splitlines()]
    assert "jerk (1/s^2): lower is better" in out
    assert "Bin edges" in out
    for rank in (1, 50):
        assert [str(rank), str(ranked.episode_index[rank - 1])] in [row[:2] for row in rows]
    assert "encoder steps of 360/4095" in cli("inspect", cwd=root).stdout
    assert "2 failed" in cli("mark", "--failed", "3", "--failed", "7", cwd=root).stdout
    assert "0-9,14 (11 episodes)" in cli("panel", "clean_panel", "--episodes", "0-9,14", cwd=root).stdout
    assert "to 2 (best)" in cli("label", "--attr", "jerk", "--bins", "3", cwd=root).stdout
    assert cli("show", cwd=root).stdout.count("it failed") == 2
    restore = cli("drop", "--all", cwd=root).stdout.splitlines()[-1].split()
    cli(*restore[1:])
    assert json.loads(cli("panel", "clean_panel", root, "--json").stdout)["episodes"] == [*range(10), 14]


def test_json_is_alone_on_stdout_and_equals_the_api(tmp_path):
    episodes = so101_episodes(8)
    episodes[3]["observation.state"][:] = np.nan
    root = build(tmp_path, episodes)
    records = json.loads(cli("score", root, "--attr", "jerk", "--json").stdout)
    assert (records[3]["episode_index"], records[3]["jerk"], records[3]["jerk_level"]) == (3, None, -2)
    np.testing.assert_array_equal(np.array([record["jerk"] for record in records], float), curate.show(root).jerk)
    assert json.loads(cli("show", root, "--json").stdout) == records
    for command in (["inspect"], ["label", "--attr", "jerk"], ["mark", "--failed", "1"], ["drop", "--all"]):
        assert json.loads(cli(*command, "--json", cwd=root).stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score --attr jrek", "Did you mean jerk?"),
        ("score", "Say what to score"),
        ("score nowhere --attr jerk", "not a folder"),
        ("score --attr gripper_height_difference", "two arms"),
        ("score --attr jerk --span half", "active, full"),
        ("score --attr jerk --bins 1", "--bins"),
        ("score --attr jerk --joint-unit turns", "radians, degrees"),
        ("label --attr jerk", "no label 'jerk'"),
        ("show", "no labels yet"),
        ("mark --failed 3,99", "no episode 99"),
        ("mark --from absent.csv", "absent.csv"),
        ("panel good --episodes 5-2", "rising range"),
        ("panel good --episodes 0-999999999999", "no episode 999999999999"),
        ("drop", "--attr NAME or --all"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(v3, arguments, message):
    before = file_bytes(v3)
    done = cli(*arguments.split(), cwd=v3, code=2)
    assert message in done.stderr
    assert not done.stdout
    assert file_bytes(v3) == before


def test_task_text_cannot_steer_the_terminal(tmp_path):
    root = build(tmp_path, so101_episodes(8), tasks=["\x1b]0;title\x07[bold]{0}", "plain"] * 4)
    out = cli("score", root, "--attr", "jerk").stdout
    assert "\\x1b]0;title\\x07[bold]{0}" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "heavy"), [("--help", "numpy"), ("score --attr speed,jerk,path_length", "pandas")]
)
def test_heavy_imports_wait_until_needed(v3, arguments, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "curate", *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=v3, check=True).stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "curate.cli" in imported
    assert not imported & {heavy, "scipy", "torch", "huggingface_hub"}


def test_long_work_shows_progress(v3, monkeypatch, capsys):
    monkeypatch.setattr("curate.feedback.QUIET_SECONDS", 0)
    curate.score(v3, "jerk")
    out, err = capsys.readouterr()
    assert ("Reading" in err, "Writing" in err, out) == (True, True, "")


def test_the_demo_finds_its_flawed_episodes(tmp_path):
    assert "the arm shakes" in cli("demo", cwd=tmp_path).stdout
    root = tmp_path / "curate-demo"
    found = curate.show(root)
    assert found.jerk.idxmax() == simulation.SHAKY
    assert found.idle_start.idxmax() == simulation.LATE
    assert found.pauses.idxmax() == simulation.HESITANT
    assert found.path_length_level[simulation.DETOUR] == 0
    assert list(found.dropna(subset="reason").episode_index) == [simulation.ABORTED]
    with av.open(next(root.rglob("*.mp4"))) as video:
        assert sum(1 for _ in video.decode(video=0)) == len(frames(root))
    assert "already has content" in cli("demo", root, code=2).stderr


def test_a_command_that_lacks_its_extra_says_how_to_install_it(v3, monkeypatch):
    monkeypatch.setattr("curate.extras.find_spec", lambda name: None)
    with pytest.raises(curate.CurateError, match=r"pip install '\.\[torch\]'"):
        curate.score_influence(v3, "0-3")


def test_help_loads_nothing_heavy():
    check = "import sys, curate.cli; assert not {'numpy', 'pyarrow', 'huggingface_hub'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)
