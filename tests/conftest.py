import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import settings

from tests.builders import build, so101_episodes
from tests.support import shared

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Before any test module imports huggingface_hub, which reads these once."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job, and its children, ignore it
    home = tempfile.TemporaryDirectory(prefix="curate-tests-")
    config.add_cleanup(home.cleanup)
    os.environ.update(CURATE_CACHE=f"{home.name}/cache", OMP_WAIT_POLICY="PASSIVE")
    os.environ.update(CURATE_HOME=f"{home.name}/curate", HF_HOME=f"{home.name}/hf", HF_HUB_OFFLINE="1")


def pytest_collection_modifyitems(items):
    """The longest files first, so that the workers end together."""
    items.sort(
        key=lambda item: item.path.stem not in ("test_interruptions", "test_recipes", "test_ray", "test_influence")
    )


@pytest.fixture
def real(tmp_path):
    """A writable copy of a real dataset."""

    def copy(name):
        target = shutil.copytree(shared(f"data/{name}"), tmp_path / name, copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(target):
            os.chmod(folder, 0o755)
        return target

    return copy


@pytest.fixture(params=["v3.0", "v2.1"])
def small(request, tmp_path):
    """Twelve simulated SO-101 episodes, in each layout."""
    return build(tmp_path / "small", so101_episodes(12), version=request.param)


@pytest.fixture
def v3(tmp_path):
    return build(tmp_path / "v3", so101_episodes(12))


@pytest.fixture
def random_weights(monkeypatch, tmp_path):
    """Encoders need no download."""
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, **_: (torch.manual_seed(0), create(name, num_classes=0))[1])
    monkeypatch.setenv("CURATE_CACHE", str(tmp_path / "cache"))
