"""The reference policy: what influence is measured on when the user has no checkpoint."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from curate.cache import cached
from curate.dataset.signals import CORE_COLUMNS
from curate.errors import CurateError, Undefined
from curate.influence.model import Model, Take, shared_draws
from curate.policy.flow import FlowPolicy, fit
from curate.robot.channels import Channel, one_source
from curate.robot.reading import Robot
from curate.vision.encoder import Encoder

STEPS = 1500
NOTHING_TO_TRAIN_ON = "No episode outside the anchor can be trained on. Choose a smaller anchor, or check the videos."
CHUNK_SECONDS, CHUNK_STEPS = 0.5, (8, 40)  # and the fewest and most actions
IMAGE_FEATURES = 16  # principal components, for each camera
OUTLIER = 6  # standard deviations, at which inputs are clipped
VERSION = 2  # of all this, for the cache


class Inputs:
    """From an episode to observations and action chunks."""

    def __init__(self, robot: Robot, cameras: list[str], encoder: Encoder) -> None:
        self.fps, self.cameras, self.encoder = robot.clock.fps, cameras, encoder
        usable = [c for c in robot.channels if not robot.sample.unused[c.row]]
        core = {c.role for c in usable if c.key in CORE_COLUMNS}
        given = [
            c
            for c in usable
            if c.role == "environment" or (c.key in CORE_COLUMNS if c.role in core else c in robot.in_use)
        ]
        self.observed = [channel for channel in given if channel.role != "action"]
        self.acted = [channel for channel in given if channel.role == "action"]
        self.acted = self.acted or one_source([channel for channel in usable if channel.role == "action"])
        if not self.acted or not (self.observed or cameras):
            raise CurateError("Influence needs an action, and a state or a camera, to train its reference policy on.")
        # Position commands are learned as offsets from the state, where a lag or a wrong joint stands out.
        self.origins = {c: arm.channels_in(robot.space)[at] for arm in robot.arms for at, c in arm.commands.items()}
        self.horizon = int(np.clip(round(CHUNK_SECONDS * self.fps), *CHUNK_STEPS))

    def key(self) -> tuple:
        named = [[(c.key, c.position) for c in each] for each in (self.observed, self.acted, self.origins.values())]
        return VERSION, named, self.horizon, self.cameras and (self.cameras, self.encoder.key)

    def __call__(self, take: Take, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The state and its last change, the image features, and the flattened chunks."""
        now, before = (_values(take, self.observed, rows) for rows in (frames, (frames - 1).clip(0)))
        ahead = (frames[:, None] + np.arange(self.horizon)).clip(max=take.length - 1)
        chunks = _values(take, self.acted, ahead)
        for place, channel in enumerate(self.acted):
            if channel in self.origins:
                chunks[:, :, place] -= _values(take, [self.origins[channel]], frames)
        if absent := [camera for camera in self.cameras if camera not in take.films]:
            raise Undefined(f"it has no video of {absent[0]}")
        seen = [self.encoder.features(take.films[camera], self.fps, frames) for camera in self.cameras]
        return np.hstack([now, now - before]), np.hstack([now[:, :0], *seen]), chunks.reshape(len(frames), -1)


def _values(take: Take, channels: list[Channel], rows: np.ndarray) -> np.ndarray:
    values = np.zeros((*rows.shape, len(channels)), np.float32)
    for place, channel in enumerate(channels):
        if channel.position >= np.shape(take.columns.get(channel.key, [[]]))[1]:
            raise CurateError(
                f"{take.root} has no {channel}, which the scored dataset has. Anchors need the same robot."
            )
        values[..., place] = take.columns[channel.key][rows, channel.position]
    return np.nan_to_num(values, posinf=0, neginf=0)


class ReferencePolicy(Model):
    batch_size = 256

    def __init__(self, inputs: Inputs, example: Take, draws: int) -> None:
        super().__init__()
        self.inputs, self.draws = inputs, draws
        self.sizes = state, pixels, chunk = [part.shape[1] for part in inputs(example, np.zeros(1, int))]
        components = min(pixels, IMAGE_FEATURES * len(inputs.cameras))
        self.policy = FlowPolicy(state + components, chunk)
        # Parameters, so that they are cached with the weights; no optimiser sees them.
        self.centre = torch.nn.Parameter(torch.zeros(sum(self.sizes)))
        self.scale = torch.nn.Parameter(torch.ones(sum(self.sizes)))
        self.components = torch.nn.Parameter(torch.zeros(pixels, components))

    @torch.no_grad()
    def _normalised(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        state, pixels, chunks = (
            ((raw.to(self.centre) - self.centre) / self.scale).clamp(-OUTLIER, OUTLIER).split(self.sizes, 1)
        )
        return torch.cat([state, pixels @ self.components], dim=1), chunks

    def batch(self, episode: Take, frames: np.ndarray) -> tuple[Tensor, Tensor]:
        return self._normalised(torch.from_numpy(np.hstack(self.inputs(episode, frames))))

    def losses(self, batch: tuple[Tensor, Tensor], generator: torch.Generator) -> Tensor:
        times, noise = shared_draws(generator, self.draws, self.sizes[2])
        return self.policy(*batch, times[None].to(self.centre), noise[None].to(self.centre))

    def learn(self, samples: Iterable[tuple[Take, np.ndarray]], steps: int) -> None:
        rows = []
        for take, frames in samples:
            with suppress(Undefined):  # it is reported when it is scored
                rows.append(np.hstack(self.inputs(take, frames)))
        if not rows:
            raise CurateError(NOTHING_TO_TRAIN_ON)
        raw = torch.from_numpy(np.vstack(rows))
        self.centre.data[:] = raw.mean(dim=0)
        spread = raw.std(dim=0, correction=0)
        self.scale.data[:] = torch.where(spread > 1e-6 * raw.abs().amax(dim=0), spread, 1)
        if self.components.numel():
            pixels = ((raw - self.centre.data.cpu()) / self.scale.data.cpu()).split(self.sizes, 1)[1]
            variances, directions = (
                part[..., -self.components.shape[1] :]
                for part in torch.linalg.eigh(pixels.double().T.cov(correction=0))
            )
            self.components.data[:] = directions / (variances + 1e-3).sqrt()
        fit(self.policy, *self._normalised(raw), steps)


def reference_policy(
    inputs: Inputs,
    example: Take,
    samples: Callable[[], Iterable[tuple[Take, np.ndarray]]],
    data_key: object,
    *,
    steps: int,
    draws: int,
    seed: int,
    device: str,
) -> ReferencePolicy:
    """Trained once for each set of episodes and seed. The caller's random numbers are left as they were."""

    def train() -> np.ndarray:
        model.learn(samples(), steps)
        return parameters_to_vector(model.parameters()).detach().cpu().numpy()

    with torch.random.fork_rng([]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        model = ReferencePolicy(inputs, example, draws).to(device)
        weights = cached("policies", (inputs.key(), data_key, steps, seed), train)
    vector_to_parameters(torch.from_numpy(weights).to(device), model.parameters())
    return model
