"""lerobot's own policies, trained for a few steps by its own trainer."""

from unittest import mock

import numpy as np
import pytest

import curate
from tests.support import task_texts

pytest.importorskip("lerobot")

import torch
from safetensors.torch import load_file, save_file

from curate.commands.takes import Episodes
from curate.commands.workspace import open_workspace
from curate.influence.lerobot_policies import load_policy
from curate.influence.model import shared_draws
from curate.influence.sketch import Sketcher, choose_modules
from tests.test_gradients import assert_factors_match_autograd
from tests.tiny_pi import tiny_gemma
from tests.tiny_smolvla import save_backbone
from tests.trainer import TINY_ACT, train

DIFFUSION = "down_dims=[16,32] horizon=8 n_action_steps=4 drop_n_last_frames=0 diffusion_step_embed_dim=16"
DIFFUSION += " resize_shape=[64,64] pretrained_backbone_weights=null"
PI = "chunk_size=5 n_action_steps=5 image_resolution=[28,28] tokenizer_max_length=24 dtype=float32"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    curate.demo(folder / "all")
    curate.select(folder / "all", episodes="0-4", output=folder / "some")
    return folder / "some"


@pytest.fixture(scope="module", params=["act", "diffusion", "smolvla", "pi0", "pi05"])
def run(request, root, tmp_path_factory):
    folder, kind = tmp_path_factory.mktemp(request.param), request.param
    options = save_backbone(folder / "vlm", set(task_texts(root)))[1]
    if own := {"act": TINY_ACT, "diffusion": DIFFUSION, "smolvla": ""}.get(
        kind, f"{PI} text_tokenizer_name={folder}/vlm"
    ):
        options = [f"--policy.{option}" for option in own.split()]
    command = curate.select(root, episodes="0-4").attrs["command"].replace("type=act", f"type={kind}")
    with tiny_gemma():
        train(command, folder / "run", options, batch_size=2, save=True)
        yield folder / "run"


def test_the_loss_is_the_policys_own_and_its_gradients_match_autograd(root, run):
    model = load_policy(str(run), draws=1, device="cpu").eval()
    with open_workspace(root) as space:
        space.read()
    _, take, _ = next(Episodes(space, [1]).takes(1, True))
    frames = np.array([40, 90, 120, 150, take.length - 2])
    batch, policy = model.batch(take, frames), model.policy
    sketcher = Sketcher(model, choose_modules(model, model.layers, False), model.batch(take, frames[:3]), seed=0)
    assert len(sketcher.layers) >= 3
    assert not sketcher.others
    assert_factors_match_autograd(sketcher, batch, 1e-3)

    samples = model.samples(take, frames[-1:])
    shape = (policy.prepare_action(samples) if hasattr(policy, "prepare_action") else samples["action"]).shape[1:]
    time, noise = shared_draws(torch.Generator().manual_seed(0), 1, *shape)
    if policy.name == "diffusion":
        draws = mock.patch.multiple(torch, randn=lambda *_, **__: noise, randint=lambda **_: (100 * time).long())
    else:
        draws = mock.patch.multiple(
            policy.model, create=True, sample_noise=lambda *_: noise, sample_time=lambda *_: time
        )
    with draws:
        assert sketcher.losses(batch)[-1].item() == pytest.approx(policy.forward(samples)[0].item(), rel=1e-3)


def test_the_command_scores_with_it(root, run):
    found = curate.score_influence(root, "0-1", policy=str(run), stride=40, draws=2, dry_run=True)
    assert found.influence.nunique() >= 4
    assert found.influence.between(0, 1).all()


def test_missing_weights_are_refused(root, run, tmp_path):
    copy = tmp_path / "copy"
    copy.mkdir()
    for path in (run / "checkpoints/last/pretrained_model").iterdir():
        (copy / path.name).symlink_to(path)
    weights = load_file(copy / "model.safetensors")
    del weights[
        next(key for key in weights if any(head in key for head in ("action_out_proj", "action_head", "final_conv")))
    ]
    (copy / "model.safetensors").unlink()
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(curate.CurateError, match="Cannot load the policy"):
        curate.score_influence(root, "0-1", policy=copy, dry_run=True)
