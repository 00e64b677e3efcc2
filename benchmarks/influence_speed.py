"""Sketching beside a plain training pass, vmap(grad) and dattri, on a 620k-parameter flow policy with 4 draws.

uv run --with dattri python -m benchmarks.influence_speed

Fidelity is the rank correlation of the episodes' plain QoQ scores with those from uncompressed gradients.
"""

import copy
import logging
import time

import numpy as np
import torch
from dattri.algorithm.block_projected_if.block_projected_if import HookManager, setup_model_compressors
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
    for _ in range(15):
        started = time.process_time()
        work(batch)
        best = min(best, time.process_time() - started)
    return len(batch[0]) / best


class Uncompressed(Sketcher):
    def _reduction(self, size, bins):
        return torch.eye(size)

    def __call__(self, batch):
        return torch.cat([(inputs.mT @ outputs).flatten(1) for inputs, outputs in self.projected(batch)], dim=1)


def main():
    logging.getLogger("curate").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with open_workspace(shared("data/metaworld_mixed_v3")) as space:
        space.read()
    takes = [(take, frames) for _, take, frames in Episodes(space, range(EPISODES)).takes(STRIDE, True)]
    model = ReferencePolicy(Inputs(space.robot, [], None), takes[0][0], draws=4)
    policy = model.policy = FlowPolicy(model.sizes[0], model.sizes[2], width=388)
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

    def logra(bins):
        """dattri's fastest mode on a CPU, without its data loader and storage. It hooks a copy of the policy."""
        twin, common = copy.deepcopy(policy), {"device": "cpu", "proj_max_batch_size": 64}
        names = [name for name, module in twin.named_modules() if isinstance(module, torch.nn.Linear)]
        example = {"observations": batch[0], "chunks": batch[1], "times": times[None], "noise": noise[None]}
        first, second = {"proj_dim": bins, "proj_type": "normal"}, {"proj_dim": -1, "proj_type": "identity"}
        compressors = setup_model_compressors(twin, names, common | first, common | second, example, "cpu")
        hooks = HookManager(twin, names, device="cpu")
        hooks.set_compressors(compressors)

        def sketch(each):
            twin.zero_grad()
            twin(*each, times[None], noise[None]).sum().backward()
            return torch.cat(hooks.get_compressed_grads(), dim=1).detach()

        return sketch

    methods = {
        "curate": (sketcher, batch),
        "vmap(grad) + OPORP": (lambda each: oporp(whole(each)), few),
    } | {f"dattri's LoGra, {bins}x{bins} a layer": (logra(bins), batch) for bins in (32, 48, 64)}
    exact = scores(whole)
    print(f"{size:,} parameters\n| Method | Samples a CPU second | Fidelity |\n|---|---|---|")
    print(f"| a plain training pass | {per_cpu_second(training_pass, batch):.0f} | |")
    floor = per_cpu_second(lambda each: list(sketcher.factoring(lambda: sketcher.losses(each))), batch)
    print(f"| the factors alone, not sketched | {floor:.0f} | |")
    for name, (sketch, samples) in methods.items():
        print(
            f"| {name} | {per_cpu_second(sketch, samples):.0f} | {spearmanr(scores(sketch), exact)[0]:.3f} |",
            flush=True,
        )
    uncompressed = Uncompressed(model, list(policy.modules()), batches[0], seed=0)
    for each in (sketcher, uncompressed):
        each.whiten(batches[ANCHORS:], ())
    fidelity = spearmanr(scores(sketcher), scores(uncompressed))[0]
    print(f"| curate, whitened | {per_cpu_second(sketcher, batch):.0f} | {fidelity:.3f} |")


if __name__ == "__main__":
    main()
