import json

import pytest

import curate
from tests.builders import build, so101_episodes
from tests.support import cli, content, data_files, edit_parquet, frames, task_texts


def expected_texts(root, template):
    return [template.format_map({key[7:]: value for key, value in row.items()}) for row in frames(root).to_pylist()]


def test_the_text_follows_the_levels_and_never_stacks(small):
    original = content(small)
    curate.score(small, "jerk,speed")
    assert "pick (quality level: 3)" in cli("label", small, "--attr", "jerk", "--prompt").stdout
    assert task_texts(small) == expected_texts(small, "pick (quality level: {jerk_level})")
    assert curate.label(small, "jerk", bins=3).attrs["prompts"] == ["pick (quality level: 2)"]
    assert task_texts(small) == expected_texts(small, "pick (quality level: {jerk_level})")

    found = curate.label(small, "speed,jerk", prompt=True)
    both = "pick (jerk quality level: {jerk_level}, speed quality level: {speed_level})"
    assert task_texts(small) == expected_texts(small, both)
    assert [group["group"] for group in found.attrs["labels"]["jerk"]["groups"]] == ["pick"]
    (small / "meta/curate.json").unlink()
    curate.mark(small, failed=[0])
    assert task_texts(small) == [text if "-1" not in text else "pick" for text in expected_texts(small, both)]
    curate.drop(small, "jerk")
    assert task_texts(small)[-1] == expected_texts(small, "pick (quality level: {speed_level})")[-1]
    curate.drop(small, all=True)
    assert content(small) == original


def test_an_episode_keeps_its_several_tasks(tmp_path):
    root = build(tmp_path, so101_episodes(8), version="v2.1", tasks=["open"] * 7 + ["close"])
    edit_parquet(data_files(root)[0], lambda t: t.set_column(6, "task_index", [[n // 60 for n in range(len(t))]]))
    plain = task_texts(root)
    level = curate.score(root, "jerk").jerk_level[0]
    curate.label(root, "jerk", prompt=True)
    assert task_texts(root)[59:61] == [f"open (quality level: {level})", f"close (quality level: {level})"]
    curate.label(root, "jerk", prompt=False)
    assert task_texts(root) == plain


@pytest.mark.parametrize("name", ["bi_so101_v3", "g1_v3", "droid_1ep_v3", "franka_sim_v21", "gr1_sim_v20"])
def test_drop_restores_a_real_datasets_text(real, name):
    root = real(name)
    original = content(root)
    curate.score(root, "jerk")
    curate.label(root, "jerk", prompt=True)
    assert all("(quality level: " in text for text in task_texts(root))
    curate.drop(root, "jerk")
    assert content(root) == original


def test_groots_own_instruction_column_gets_the_level(real):
    root = real("gr1_sim_v20")
    curate.score(root, "jerk")
    curate.label(root, "jerk", prompt=True)
    assert task_texts(root, "annotation.human.action.task_description") == task_texts(root)
    assert set(task_texts(root, "annotation.human.validity")) == {"valid"}
    assert json.loads((root / "meta/episodes.jsonl").read_text().splitlines()[0])["tasks"] == [
        task_texts(root)[0],
        "valid",
    ]
