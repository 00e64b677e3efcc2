"""Stock lerobot loads what was pushed, by its id alone."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.hub_stand_in import Client, Hub
from tests.support import file_bytes, frames, read_json

REPO, NEW = "someone/g1", "me/g1"


def load(repo_id):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset
    from lerobot.datasets.scores import load_scores

    dataset = LeRobotDataset(repo_id, video_backend="pyav")
    frame = dataset[len(dataset) - 1]
    pictures = [tuple(frame[key].shape) for key in dataset.meta.video_keys]
    return float(frame["curate.jerk"]), pictures, list(load_scores(dataset, "steps")["step"])


def add_sidecar(root):
    table, info = frames(root).select(["index", "episode_index", "frame_index"]), read_json(root / "meta/info.json")
    identity = {"repo_id": REPO} | {key: info[key] for key in ("total_episodes", "total_frames")}
    metadata = {"format": "lerobot.scores", "schema_version": "1", "dataset": json.dumps(identity), "info": "{}"}
    table = table.append_column("step", table["index"].cast(pa.float32()))
    (root / "scores").mkdir()
    table = table.replace_schema_metadata({f"lerobot.scores.{key}": value for key, value in metadata.items()})
    pq.write_table(table, root / "scores/steps.parquet")


def test_lerobot_loads_labels_videos_and_scores_from_both_repositories(real, tmp_path):
    pytest.importorskip("lerobot")
    root = real("g1_v3")
    add_sidecar(root)
    hub = Hub()
    homes = {name: str(tmp_path / name) for name in ("CURATE_HOME", "HF_HOME", "HF_LEROBOT_HOME")}
    user = Client(hub.env | homes)
    try:
        first = hub.commit(REPO, file_bytes(root))
        hub.repos[REPO].tags["v3.0"] = first
        jerk = user.score(REPO, "jerk")["jerk"].iloc[-1]
        for repo_id in (REPO, NEW):
            user.push(REPO, repo_id)
            value, pictures, steps = user.run(load, repo_id)
            assert value == pytest.approx(jerk)
            assert pictures and all(shape[0] == 3 for shape in pictures)
            assert steps == list(range(len(frames(root))))
    finally:
        user.close()
        hub.stop()


def episodes_trained_on(command, output):
    from tests.trainer import train

    return {episode for batch in train(command, output, batch_size=2) for episode in batch["episode_index"].tolist()}


def test_the_command_for_a_working_copy_trains_and_leaves_its_labels(real, tmp_path):
    pytest.importorskip("lerobot")
    hub = Hub()
    user = Client(hub.env | {name: str(tmp_path / name) for name in ("CURATE_HOME", "HF_HOME", "HF_LEROBOT_HOME")})
    copy = tmp_path / "CURATE_HOME/hub" / REPO
    try:
        hub.commit(REPO, file_bytes(real("g1_v3")))
        user.score(REPO, "jerk")
        labelled = file_bytes(copy)
        kept = user.select(REPO, by="jerk", top=3)
        assert user.run(episodes_trained_on, kept.attrs["command"], tmp_path / "run") <= set(kept.episode_index)
        assert file_bytes(copy) == labelled

        user.label(REPO, "jerk", prompt=True)  # now the trainer must read the copy itself
        assert f"--dataset.root={copy}" in user.select(REPO, by="jerk", top=3).attrs["command"]
        assert list(copy.rglob("*.mp4"))
        assert "curate.jerk" in frames(copy).column_names
    finally:
        user.close()
        hub.stop()
