"""Pushes go through the real client to the stand-in."""

import pytest

import curate
from tests.hub_stand_in import Client, Hub
from tests.push.support import REPO, publish, recording


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    hub = Hub()
    hub.env["HF_HOME"] = str(tmp_path_factory.mktemp("hf"))
    client = Client(hub.env)
    yield hub, client
    client.close()
    hub.stop()


@pytest.fixture
def hub(served):
    served[0].clear()
    return served[0]


@pytest.fixture
def user(served, hub, tmp_path):
    client = served[1]
    client.env = {"CURATE_HOME": str(tmp_path / "home"), "HF_TOKEN": hub.env["HF_TOKEN"]}
    client.copy = tmp_path / "home/hub" / REPO
    return client


@pytest.fixture
def root(tmp_path):
    return recording(tmp_path / "recorded")


@pytest.fixture
def scored(hub, root):
    """Recorded, pushed with lerobot, then scored."""
    hub.first = publish(hub, root)
    curate.score(root, "jerk")
    return root
