import logging

import pytest

from tests.hardening.support import VERSIONS, label_in_every_way, record, takes


@pytest.fixture(scope="package", autouse=True)
def quiet():
    logging.getLogger("curate").setLevel(logging.ERROR)
    yield
    logging.getLogger("curate").setLevel(logging.NOTSET)


@pytest.fixture(scope="package")
def desks(tmp_path_factory):
    """By version, a folder to copy: a labelled `dataset` with the user's own notes in it, and `more` episodes."""
    found = {}
    for version in VERSIONS:
        desk = found[version] = tmp_path_factory.mktemp("desk")
        label_in_every_way(record(desk / "dataset", takes(4), version))
        (desk / "dataset/meta/notes.txt").write_text("Recorded after lunch.")
        record(desk / "more", takes(1, seed=1), version)
    return found
