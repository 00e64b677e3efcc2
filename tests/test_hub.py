import json

import pytest

from tests.hub_stand_in import Hub
from tests.support import cli, file_bytes, frames, read_json

REPO = "someone/cubes"
VIDEO = "videos/front/chunk-000/file-000.mp4"


@pytest.fixture
def hub(v3, tmp_path):
    hub = Hub()
    hub.content = file_bytes(v3) | {VIDEO: b"footage", "README.md": b"card"}
    hub.first = hub.commit(REPO, hub.content)
    hub.env |= {"CURATE_HOME": str(tmp_path / "home"), "HF_HOME": str(tmp_path / "hf")}
    hub.copy = tmp_path / "home/hub" / REPO
    yield hub
    hub.stop()


def test_only_the_tables_are_fetched_into_a_working_copy(hub, tmp_path):
    cli("score", REPO, "--attr", "jerk", env=hub.env)
    assert sorted(hub.downloads) == sorted(hub.content.keys() - {VIDEO, "README.md"})
    assert "curate.jerk" in frames(hub.copy).column_names
    assert read_json(hub.copy / ".curate/source.json")["commit"] == hub.first
    assert not list((tmp_path / "hf").rglob("*.parquet"))

    hub.downloads.clear()
    assert len(json.loads(cli("show", REPO, "--json", env=hub.env).stdout)) == 12
    assert not hub.downloads


def test_an_untouched_copy_follows_the_hub(hub):
    cli("inspect", REPO, env=hub.env)
    last = [name for name in hub.content if name.endswith("file-002.parquet")]
    second = hub.commit(REPO, {name: data for name, data in hub.content.items() if name not in last})
    assert json.loads(cli("inspect", REPO, "--json", env=hub.env).stdout)["episodes"] == 10
    assert read_json(hub.copy / ".curate/source.json")["commit"] == second


@pytest.mark.parametrize("command", [("mark", REPO, "--failed", "3"), ("panel", "good", REPO, "--episodes", "1")])
def test_labels_that_are_not_pushed_are_never_refreshed_over(hub, command):
    cli(*command, env=hub.env)
    before = file_bytes(hub.copy)
    hub.commit(REPO, hub.content | {"meta/extra.json": b"{}"})
    assert "not pushed" in cli("inspect", REPO, env=hub.env).stderr
    assert file_bytes(hub.copy) == before


def test_an_output_copy_is_whole(hub, tmp_path):
    cli("score", REPO, "--attr", "jerk", env=hub.env)
    cli("score", REPO, "--attr", "speed", "--output", tmp_path / "out", env=hub.env)
    assert (tmp_path / "out" / VIDEO).read_bytes() == b"footage"
    assert {"curate.jerk", "curate.speed"} <= set(frames(tmp_path / "out").column_names)


def test_without_a_connection_the_working_copy_serves(hub):
    cli("score", REPO, "--attr", "jerk", env=hub.env)
    hub.stop()
    assert "Could not check the Hub" in cli("show", REPO, env=hub.env).stderr
    assert "connection" in cli("show", "someone/else", env=hub.env, code=2).stderr


def test_what_is_not_a_dataset_is_refused_before_its_data_is_fetched(hub):
    assert "neither a folder here nor a dataset" in cli("inspect", "someone/typo", env=hub.env, code=2).stderr
    info = json.loads(hub.content["meta/info.json"]) | {"storage_format": "lance"}
    hub.commit("someone/lance", hub.content | {"meta/info.json": json.dumps(info).encode()})
    assert "Lance" in cli("inspect", "someone/lance", env=hub.env, code=2).stderr
    assert hub.downloads == ["meta/info.json"]


def test_fetching_the_rest_keeps_files_made_in_the_copy(hub, tmp_path):
    cli("inspect", REPO, env=hub.env)
    (hub.copy / "README.md").write_bytes(b"mine")
    cli("score", REPO, "--attr", "jerk", "--output", tmp_path / "out", env=hub.env)
    assert (hub.copy / "README.md").read_bytes() == b"mine"
    assert (hub.copy / VIDEO).exists()
