"""The guide to real robots: its fine-tuning loop runs as printed."""

import re
from pathlib import Path

import pytest

import curate
from tests.support import task_texts

pytest.importorskip("lerobot")

from safetensors.torch import load_file

from tests.tiny_smolvla import save_backbone
from tests.trainer import train


def test_the_preference_loop_fine_tunes_smolvla(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curate.demo("all")
    curate.select("all", episodes="0-4", output="pick-cube")
    command = curate.select("pick-cube", episodes="0-4").attrs["command"].replace("type=act", "type=smolvla")
    options = save_backbone(tmp_path / "vlm", set(task_texts(Path("pick-cube"))))[1]
    train(command, "outputs/base", options, batch_size=2, save=True)
    curate.pairs("pick-cube", "0-2", cameras="none", length=10, candidates=8, threshold=0)

    guide = (Path(__file__).parents[1] / "docs/real_robot.md").read_text()
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], {})
    folders = "base/checkpoints/last/pretrained_model", "preferred"
    before, after = (load_file(f"outputs/{folder}/model.safetensors") for folder in folders)
    assert all(weights.isfinite().all() for weights in after.values())
    assert not after["model.action_out_proj.weight"].equal(before["model.action_out_proj.weight"])
    assert Path("outputs/preferred/policy_preprocessor.json").exists()
