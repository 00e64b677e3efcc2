"""Sketching beside a plain training pass, vmap(grad) and dattri, on a 620k-parameter flow policy with 4 draws.

uv run --with dattri python -m benchmarks.influence_speed

Fidelity is the rank correlation of the episodes' plain QoQ scores with those from uncompressed gradients.
"""

import logging
import time

import numpy as np
import torch
from dattri.func.projection import random_project
from scipy.stats import spearmanr
from torch.func import functional_call, grad, vmap

from curate.commands.takes import Episodes
from curate.commands.workspace import open_workspace
from curate.influence.model import shared_draws
from curate.influence.oporp import Oporp
from curate.influence.reference import Inputs, ReferencePolicy
from curate.influence.sketch import BINS, Sketcher
from curate.policy.flow import FlowPolicy
from tests.support import shared

BATCH, ANCHORS, EPISODES, STRIDE = 256, 10, 70, 4


def per_cpu_second(work, batch):
    work(batch)
    best = np.inf
    for _ in range(5):
        started = time.process_time()
        work(batch)
        best = min(best, time.process_time() - started)
    return len(batch[0]) / best


def main():
    logging.getLogger("curate").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with open_workspace(shared("data/metaworld_mixed_v3")) as space:
        space.read()
    takes = [(take, frames) for _, take, frames in Episodes(space, range(EPISODES)).takes(STRIDE, True)]
    model = ReferencePolicy(Inputs(space.robot, [], None), takes[0][0], draws=4)
    policy = model.policy = FlowPolicy(model.sizes[0], model.sizes[2], width=400)
    model.learn(((take, np.arange(take.length)) for take, _ in takes[ANCHORS:]), 300)
    batches = [model.batch(*each) for each in takes]
    batch = [torch.cat(part)[:BATCH] for part in zip(*batches, strict=True)]
    sketcher = Sketcher(model, list(policy.modules()), batches[0], seed=0)
    weights = {name: parameter.detach() for name, parameter in policy.named_parameters()}
    size = sum(map(torch.numel, weights.values()))
    times, noise = shared_draws(torch.Generator().manual_seed(0), 4, model.sizes[2])

    def whole(batch):
        def loss(weights, observation, chunk):
            return functional_call(policy, weights, (observation[None], chunk[None], times[None], noise[None]))[0]

        return torch.cat([each.flatten(1) for each in vmap(grad(loss), (None, 0, 0))(weights, *batch).values()], dim=1)

    def training_pass(batch):
        policy.zero_grad()
        sketcher.losses(batch).mean().backward()

    def scores(sketch):
        unit = [torch.nn.functional.normalize(sketch(each), dim=1) for each in batches[:ANCHORS]]
        anchors = torch.cat(unit).T
        return [
            (torch.nn.functional.normalize(sketch(each), dim=1) @ anchors).amax(dim=1).mean()
            for each in batches[ANCHORS:]
        ]

    oporp, few = Oporp(size, BINS, torch.Generator().manual_seed(0)), [part[:32] for part in batch]
    project = random_project(torch.zeros(32, size), 32, proj_dim=BINS, proj_max_batch_size=32, proj_type="sjlt")
    methods = {
        "curate": (sketcher, batch),
        "vmap(grad) + OPORP": (lambda each: oporp(whole(each)), few),
        "vmap(grad) + dattri's SJLT": (lambda each: project(whole(each)), few),
    }
    exact = scores(whole)
    print(f"{size:,} parameters\n| Method | Samples a CPU second | Fidelity |\n|---|---|---|")
    print(f"| a plain training pass | {per_cpu_second(training_pass, batch):.0f} | |")
    for name, (sketch, samples) in methods.items():
        print(
            f"| {name} | {per_cpu_second(sketch, samples):.0f} | {spearmanr(scores(sketch), exact)[0]:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
