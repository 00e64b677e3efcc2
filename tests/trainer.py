"""Running stock lerobot-train for a few steps, in this process, to see what reaches the policy."""

import shlex
import sys
from unittest import mock

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.factory import get_policy_class
from lerobot.scripts import lerobot_train

TINY_ACT = "dim_model=32 dim_feedforward=32 n_heads=2 n_encoder_layers=1 n_vae_encoder_layers=1 chunk_size=5"
TINY_ACT += " n_action_steps=5 pretrained_backbone_weights=null"


def load(root, repo_id="local/test", **options):
    return LeRobotDataset(repo_id, root=root, video_backend="pyav", **options)


def train(command, output, policy_options=None, batch_size=16, save=False):
    """Runs a command as curate prints it. Returns the batches that the policy's forward was given."""
    words = shlex.split(command)
    kind = next(word.partition("=")[2] for word in words if word.startswith("--policy.type"))
    words += policy_options or [f"--policy.{option}" for option in TINY_ACT.split()]
    words += f"--steps=3 --batch_size={batch_size} --num_workers=0 --save_checkpoint={save} --policy.device=cpu".split()
    policy, batches = get_policy_class(kind), []
    forward = policy.forward

    def watched(self, batch, *arguments, **options):
        batches.append(batch)
        result = forward(self, batch, *arguments, **options)
        assert result[0].isfinite().all()
        return result

    with (
        mock.patch.object(policy, "forward", watched),
        mock.patch.object(sys, "argv", [*words, f"--output_dir={output}"]),
    ):
        lerobot_train.main()
    assert len(batches) == 3
    return batches
