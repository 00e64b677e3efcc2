"""What a downloaded info.json says cannot lead outside the dataset. tests/push has the same for uploads."""

import os
import shutil
import sys
from contextlib import suppress

import pytest

import curate
from tests.hardening.support import CAMERA, VERSIONS
from tests.hardening.test_fuzzing import COMMANDS
from tests.support import edit_json, file_bytes

touched = []


@pytest.fixture(scope="module", autouse=True)
def watch():
    """An audit hook cannot be removed, so it stays cheap."""

    def note(event, arguments):
        if event in ("open", "os.scandir", "os.mkdir", "os.link", "os.rename"):
            touched.extend(
                each for each in arguments[:2] if isinstance(each, str | os.PathLike) and "outside" in str(each)
            )

    sys.addaudithook(note)


def by_templates(info, outside):
    for key in ("data_path", "video_path"):
        info[key] = f"{outside}/{info[key]}"


def by_camera(info, outside):
    info["features"][f"../{outside}/videos/{CAMERA}"] = info["features"].pop(CAMERA)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("lead", [by_templates, by_camera])
@pytest.mark.parametrize("relative", [True, False])
def test_no_command_leaves_the_dataset(desks, tmp_path, version, lead, relative):
    outside = shutil.copytree(desks[version] / "dataset", tmp_path / "outside")
    source = shutil.copytree(desks[version], tmp_path / "source")
    for name in ("dataset", "more"):
        edit_json(source / name / "meta/info.json", lambda info: lead(info, "../../outside" if relative else outside))
    for file in filter(os.path.isfile, outside.rglob("*")):
        file.write_text("private")
    before, finished = file_bytes(outside), 0
    for name in ("inspect", "score", "score video", "score --output", "select --output", "append", "report", "drop"):
        desk = shutil.copytree(source, tmp_path / name)
        touched.clear()
        with suppress(curate.CurateError):
            COMMANDS[name](desk / "dataset")
            finished += 1
        assert not [path for path in touched if os.path.realpath(path).startswith(str(outside))]
        assert b"private" not in file_bytes(desk).values()
    assert file_bytes(outside) == before and finished >= 4
