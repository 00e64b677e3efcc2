"""A real Ray cluster of two nodes, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pyarrow.parquet as pq
import pytest

import curate
import curate.cache
from curate.executor import open_executor
from tests import videos
from tests.builders import build, so101_episodes
from tests.progress.support import edited
from tests.support import cli, content, data_files, edit_json, frames

ray = pytest.importorskip("ray")

# Notes where each episode was scored, and misbehaves as the files beside it say.
PLUG_IN = """
import os, pathlib, signal, time
import curate, ray

HERE = pathlib.Path(__file__).parent

@curate.scorer(unit="", prefer="higher")
def traced(episode):
    node = ray.get_runtime_context().get_node_id() if ray.is_initialized() else "driver"
    with open(HERE / "trace", "a") as trace:
        print(episode.index, node, file=trace)
    while (HERE / "both").exists() and len({*(HERE / "trace").read_text().split()[1::2]}) < 2:
        time.sleep(0.05)
    if episode.index == 7 and (HERE / "die").exists():
        if not (HERE / "always").exists():
            (HERE / "die").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    while episode.index >= 6 and (HERE / "hang").exists():
        time.sleep(0.05)
    return 1 / (episode.index - 3) if (HERE / "fail").exists() else episode.duration
"""


@pytest.fixture(scope="module")
def address():
    from ray.cluster_utils import Cluster

    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    yield cluster.address
    cluster.shutdown()


@pytest.fixture
def traced(tmp_path):
    """A dataset of twelve files, the plug-in's name, and what it has noted."""
    (tmp_path / "mine.py").write_text(PLUG_IN)
    (tmp_path / "trace").touch()
    root = build(tmp_path / "set", so101_episodes(12), version="v2.1")
    return root, f"{tmp_path}/mine.py:traced", lambda: [*map(str.split, (tmp_path / "trace").read_text().splitlines())]


def with_videos(root, count):
    edit_json(root / "meta/info.json", lambda info: info["features"].update(front={"dtype": "video"}))
    for number, length in enumerate(np.bincount(frames(root)["episode_index"])[:count]):
        path = root / f"videos/chunk-000/front/episode_{number:06d}.mp4"
        videos.write_video(path, videos.pictures(length, seed=number // 4), "mpeg4")
    return root


def test_scores_equal_the_local_ones_though_a_worker_is_killed(address, traced, tmp_path):
    root, plug_in, trace = traced
    attrs = f"jerk,tilt,duplicate,video,{plug_in}"
    curate.score(with_videos(root, 11), attrs, output=tmp_path / "local")
    (tmp_path / "trace").write_text("")
    (tmp_path / "both").touch(), (tmp_path / "die").touch()
    assert "is being redone" in cli("score", root, "--attr", attrs, "--ray", address).stderr
    assert content(root) == content(tmp_path / "local")
    assert sorted(int(episode) for episode, _ in trace()) == sorted([*range(12), 7])
    assert len({node for _, node in trace()} - {"driver"}) == 2


def test_an_interrupted_run_resumes(address, traced, tmp_path):
    root, plug_in, trace = traced
    before = content(root)
    (tmp_path / "hang").touch()
    command = ["score", root, "--attr", plug_in, "--ray", address, "--json"]
    with subprocess.Popen([sys.executable, "-m", "curate", *command], stderr=subprocess.DEVNULL) as driver:
        while len(list(curate.cache.folder("shards").glob("*/*.shard"))) < 6 and driver.poll() is None:
            time.sleep(0.1)
        driver.send_signal(signal.SIGKILL)
    assert content(root) == before
    (tmp_path / "hang").unlink()
    resumed = json.loads(cli(*command).stdout)
    assert [int(episode) for episode, _ in trace()].count(2) == 1
    assert [record["traced"] for record in resumed] == list(curate.score(root, plug_in).traced)
    assert not any(curate.cache.folder("shards").iterdir())


@pytest.mark.parametrize(("files", "message"), [(["fail"], "failed on episode 3"), (["die", "always"], "keep dying")])
def test_work_that_cannot_succeed_ends_with_its_cause(address, traced, tmp_path, files, message, monkeypatch):
    root, plug_in, _ = traced
    monkeypatch.setenv("CURATE_CACHE", str(tmp_path / "cache"))
    before = content(root)
    for name in files:
        (tmp_path / name).touch()
    with pytest.raises(curate.CurateError, match=message):
        curate.score(root, plug_in, ray=address)
    assert content(root) == before and not ray.is_initialized()


def test_a_scorer_that_cannot_be_sent(address, v3):
    lock = threading.Lock()

    @curate.scorer(unit="", prefer="lower")
    def locking(episode):
        return float(lock.locked())

    with pytest.raises(curate.CurateError, match="picklable"):
        curate.score(v3, locking, ray=address)


def test_progress_and_influence_equal_the_local_ones(address, tmp_path, monkeypatch):
    timm = pytest.importorskip("timm")
    root, encoder = with_videos(edited(tmp_path / "set", version="v2.1"), 20), tmp_path / "encoder"
    pytest.importorskip("torch").manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), encoder, safe_serialization=True)
    found = {}
    for where in (address, None):
        monkeypatch.setenv("CURATE_CACHE", str(tmp_path / f"cache-{bool(where)}"))
        options = {"ray": where, "dry_run": True}
        found[where] = [
            curate.score_progress(root, "0-7", encoder=str(encoder), **options).completion,
            curate.score_influence(root, "0-3", cameras="none", steps=20, **options).influence,
        ]
    assert found[None][0][20:].isna().all() and found[None][1].nunique() > 15
    np.testing.assert_allclose(found[address], found[None], atol=2e-3)


def test_a_local_cluster_and_an_episode_that_spans_files(tmp_path):
    root = build(tmp_path, so101_episodes(9), per_file=3)
    table, expected = frames(root), curate.score(root, "jerk", dry_run=True)
    for path, rows in zip(data_files(root), (slice(150), slice(150, 200), slice(200, None)), strict=True):
        pq.write_table(table[rows], path, row_group_size=70)
    assert curate.score(root, "jerk", ray="local", dry_run=True).equals(expected)
    np.testing.assert_array_equal(
        curate.read_episodes(root, "index", episodes="1")[1]["index"],
        np.flatnonzero(np.equal(table["episode_index"], 1)),
    )


def test_a_local_cluster_listens_on_loopback_alone():
    psutil = pytest.importorskip("psutil")
    others = set(psutil.Process().children(recursive=True))
    with open_executor("local") as executor:
        assert list(executor.over(list, range(3))) == [0, 1, 2]
        started = {psutil.Process(), *psutil.Process().children(recursive=True)} - others
        pids = {one.pid for one in started}  # some end at once
        hosts = {each.laddr.ip for each in psutil.net_connections() if each.pid in pids and each.status == "LISTEN"}
    assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_an_address_where_nothing_listens(v3):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for wrong in (f"127.0.0.1:{unused.getsockname()[1]}", "somewhere"):
            with pytest.raises(curate.CurateError, match="Cannot reach Ray"):
                curate.score(v3, "jerk", ray=wrong)
