"""lerobot's checkpoints as models: their own processors, and their training loss on shared draws."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from curate.errors import CurateError, Undefined
from curate.influence.model import Model, Take, shared_draws

WEIGHTS = "model.safetensors"


class _Adapter(Model):
    layers: tuple[str, ...]
    optional_cameras = False

    def __init__(self, policy: Any, preprocessor: Any, draws: int) -> None:
        super().__init__()
        self.policy, self.preprocessor, self.draws = policy, preprocessor, draws
        self._datasets: dict[Path, Any] = {}

    def samples(self, episode: Take, frames: np.ndarray) -> dict[str, Any]:
        """As lerobot's trainer would hand them to the policy."""
        dataset = self._datasets[episode.root] = self._datasets.get(episode.root) or self._open(episode.root)
        if absent := [camera for camera in dataset.meta.video_keys if camera not in episode.films]:
            raise Undefined(f"it has no video of {absent[0]}")
        first = dataset.meta.episodes[episode.index]["dataset_from_index"]
        try:
            batch = torch.utils.data.default_collate([dataset[first + frame] for frame in frames.tolist()])
        except (ValueError, OSError, RuntimeError) as error:
            raise Undefined(f"lerobot cannot read its frames ({type(error).__name__})") from error
        if (batch["episode_index"] != episode.index).any():
            raise CurateError(
                f"lerobot finds other frames for episode {episode.index}. `curate inspect` shows the fault."
            )
        return self.preprocessor(batch)

    def _draws(self, generator: torch.Generator, actions: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        times, noise = shared_draws(generator, self.draws, *actions.shape[1:])
        return zip(times.to(actions), noise.to(actions), strict=True)

    def _open(self, root: Path) -> Any:
        from lerobot.datasets.factory import resolve_delta_timestamps
        from lerobot.datasets.lerobot_dataset import LeRobotDataset, LeRobotDatasetMetadata

        renames = {old: new for step in self.preprocessor.steps for old, new in getattr(step, "rename_map", {}).items()}
        meta, config = LeRobotDatasetMetadata("local/dataset", root), self.policy.config
        shapes = {renames.get(key, key): tuple(feature["shape"]) for key, feature in meta.features.items()}
        needed = {**config.input_features, **config.output_features}
        absent = [
            key
            for key in needed
            if key not in shapes and (key not in config.image_features or not self.optional_cameras)
        ]
        if absent or (config.image_features and not shapes.keys() & config.image_features.keys()):
            raise CurateError(f"The policy needs {', '.join(absent or config.image_features)}, which {root} lacks.")
        if shapes["action"] != tuple(config.action_feature.shape):
            raise CurateError(
                f"The policy's action has shape {config.action_feature.shape}, and {root}'s {shapes['action']}."
            )
        return LeRobotDataset("local/dataset", root, delta_timestamps=resolve_delta_timestamps(config, meta, renames))


def _mean_error(errors: Tensor, batch: dict[str, Any], masked: bool = True) -> Tensor:
    """Of (samples, steps, n), without the steps past the episode's end."""
    valid = ~batch["action_is_pad"] if masked else torch.ones_like(batch["action_is_pad"])
    return (errors.float().mean(dim=2) * valid).sum(dim=1) / valid.sum(dim=1).clamp(1)


class _Stop(Exception):
    pass


class FlowExpert(_Adapter):
    """SmolVLA, pi0 and pi0.5. The vision-language trunk runs once, as at inference, and leaves its keys and values."""

    layers = ("policy.model.*expert.lm_expert", "policy.model.*.gemma_expert", "policy.model.action_*")
    batch_size = 4
    optional_cameras = True

    @torch.no_grad()
    def batch(self, episode: Take, frames: np.ndarray) -> Any:
        batch = self.samples(episode, frames)
        if getattr(self.policy.config, "adapt_to_pi_aloha", False):
            batch["action"] = self.policy._pi_aloha_encode_actions_inv(batch["action"])
        self.policy.reset()
        with mock.patch.object(self.policy.model, "denoise_step", side_effect=_Stop) as first_step:
            try:
                self.policy.predict_action_chunk(dict(batch))
            except _Stop:
                return batch, first_step.call_args.kwargs
        raise CurateError("This policy does not denoise step by step, as curate expects of its type.")

    def losses(self, batch: Any, generator: torch.Generator) -> Tensor:
        samples, trunk = batch
        actions, width, losses = self.policy.prepare_action(samples), samples["action"].shape[-1], []
        for layer in trunk["past_key_values"].layers:  # SmolVLA's steps leave their graph in the cache
            layer.keys, layer.values = layer.keys.detach(), layer.values.detach()
        for time, noise in self._draws(generator, actions):
            step = {"x_t": time * noise + (1 - time) * actions, "timestep": time.expand(len(actions))}
            errors = (self.policy.model.denoise_step(**trunk | step) - (noise - actions)).square()
            losses.append(_mean_error(errors[..., :width], samples))
        return torch.stack(losses).mean(dim=0)


class Diffusion(_Adapter):
    layers = ("policy.diffusion.unet",)

    @torch.no_grad()
    def batch(self, episode: Take, frames: np.ndarray) -> Any:
        batch = self.samples(episode, frames)
        if cameras := [batch[key] for key in self.policy.config.image_features]:
            batch["observation.images"] = torch.stack([c if c.ndim == 5 else c[:, None] for c in cameras], dim=-4)
        return batch, self.policy.diffusion._prepare_global_conditioning(batch)

    def losses(self, batch: Any, generator: torch.Generator) -> Tensor:
        (samples, condition), model, losses = batch, self.policy.diffusion, []
        actions = samples["action"]
        for time, noise in self._draws(generator, actions):
            steps, noise = (
                (time * model.config.num_train_timesteps).long().expand(len(actions)),
                noise.expand_as(actions),
            )
            predicted = model.unet(model.noise_scheduler.add_noise(actions, noise, steps), steps, global_cond=condition)
            errors = (predicted - (noise if model.config.prediction_type == "epsilon" else actions)).square()
            losses.append(_mean_error(errors, samples, model.config.do_mask_loss_for_padding))
        return torch.stack(losses).mean(dim=0)


class Act(_Adapter):
    """It has no noise, and outside training no KL term either."""

    layers = ("policy.model.decoder", "policy.model.action_head")

    def batch(self, episode: Take, frames: np.ndarray) -> Any:
        batch = self.samples(episode, frames)
        cameras = [batch[key] for key in self.policy.config.image_features]
        return batch | {"observation.images": cameras} if cameras else batch

    def losses(self, batch: Any, generator: torch.Generator) -> Tensor:
        return _mean_error((self.policy.model(batch)[0] - batch["action"]).abs(), batch)


ADAPTERS = {"smolvla": FlowExpert, "pi0": FlowExpert, "pi05": FlowExpert, "diffusion": Diffusion, "act": Act}


def load_policy(source: str, draws: int, device: str) -> _Adapter:
    from lerobot.configs.policies import PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    try:
        folder = _checkpoint(source)
        config = PreTrainedConfig.from_pretrained(folder)
        if config.type not in ADAPTERS:
            raise CurateError(
                f"{source} is a {config.type} policy; curate reads {', '.join(ADAPTERS)}. Wrap it in Python."
            )
        config.device = device
        for name, value in {"compile_model": False, "pretrained_backbone_weights": None, "rtc_config": None}.items():
            if hasattr(config, name):
                setattr(config, name, value)
        policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
        overrides = {"device_processor": {"device": device}}
        preprocessor, _ = make_pre_post_processors(
            config, pretrained_path=str(folder), preprocessor_overrides=overrides
        )
        _require_loaded(policy, folder / WEIGHTS)
    except CurateError:
        raise
    except Exception as error:  # lerobot, draccus, transformers and the Hub client each have their own
        cause = " ".join((str(error) or type(error).__name__).split())[:300]
        raise CurateError(
            f"Cannot load the policy {source}: {cause}. Give a lerobot checkpoint's folder or Hub id."
        ) from error
    return ADAPTERS[config.type](policy, preprocessor, draws)


def _checkpoint(source: str) -> Path:
    """A training run's folder stands for its last checkpoint."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
            raise FileNotFoundError("there is no such folder")
        from huggingface_hub import snapshot_download

        folder = Path(snapshot_download(source, allow_patterns=["*.json", "*.safetensors"]))
    for inner in ("", "pretrained_model", "checkpoints/last/pretrained_model"):
        if (folder / inner / WEIGHTS).exists():
            return folder / inner
    raise FileNotFoundError(f"it has no {WEIGHTS}")


def _require_loaded(policy: torch.nn.Module, file: Path) -> None:
    """pi0 and pi0.5 swallow errors in loading, and carry on with random weights."""
    from safetensors import safe_open

    names: dict[torch.nn.Parameter, list[str]] = {}
    for name, parameter in policy.named_parameters(remove_duplicate=False):
        names.setdefault(parameter, []).extend([name, name.removeprefix("model.")])
    with safe_open(file, "pt") as stored:
        keys = set(stored.keys())
        for parameter, own in names.items():
            key = next((name for name in own if name in keys), None)
            if key is None and own[0].endswith(("embed_tokens.weight", "lm_head.weight")):  # stored once, as its twin
                continue
            if key is None or not stored.get_tensor(key).to(parameter).equal(parameter):
                raise ValueError(f"its weights for {own[0]} are absent or were not loaded")
