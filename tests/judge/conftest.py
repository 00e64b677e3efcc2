import shutil

import numpy as np
import pytest

import curate
from curate.preference.spear import asking
from curate.vision.encoder import Encoder
from tests.judge.support import Stub, write_bars


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return write_bars(tmp_path_factory.mktemp("judge") / "bars")


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "bars")


@pytest.fixture
def stub():
    with Stub() as server:
        yield server


@pytest.fixture
def judge(root, stub, tmp_path, monkeypatch):
    """Runs against the stub, with no saved answers at first, short waits, and pixels for features."""
    monkeypatch.setenv("CURATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(
        Encoder, "_encode", lambda _, film, at, *__: np.float32(film.pictures(at, 8).reshape(len(at), -1))
    )

    def run(budget, dataset=root, **options):
        options = {"endpoint": stub.url, "model": "stub", "encoder": "pixels"} | options
        return curate.judge(dataset, budget=budget, **options)

    return run
