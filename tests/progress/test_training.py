"""Progress and pairs on their way into a trainer."""

import math

import numpy as np
import pytest

import curate
from tests.builders import build, so101_episodes
from tests.progress.support import edited, take
from tests.support import frames

torch = pytest.importorskip("torch")


def test_rabc_weights_from_progress(tmp_path):
    pytest.importorskip("lerobot")
    from tests.test_training import RABCWeights, load

    episodes = so101_episodes(8)
    episodes[6] = take(episodes[6], np.arange(150).clip(max=40))
    curate.write_episodes(tmp_path / "set", episodes, fps=30, task="pick")
    root, episode = tmp_path / "set", np.array(frames(tmp_path / "set")["episode_index"])
    curate.score_progress(root, "0-5")
    dataset = load(root, curate.weights(root)["repo_id"])
    weights, _ = RABCWeights(dataset, "curate", "progress").compute_batch_weights({"index": np.arange(len(dataset))})
    assert weights[episode == 6][50:].max() < 0.3 * weights[episode == 6][:20].min()


def test_undefined_progress_is_not_passed_off_as_a_stall(tmp_path):
    import pyarrow.parquet as pq

    root = build(tmp_path, so101_episodes(8), tasks=["pick"] * 7 + ["wave"])
    curate.score_progress(root, "0-5")
    table = pq.read_table(curate.weights(root)["file"]).to_pandas()
    assert table.progress.isna().equals(table.episode_index == 7)


@pytest.mark.parametrize("source", ["arrays", "lerobot"])
def test_the_dataset_yields_the_pairs_own_frames(real, source):
    root = real("metaworld_mixed_v3")
    pairs, table = curate.pairs(root, "0-9", length=70, candidates=300), frames(root)
    given = {key: np.array(table[key].to_pylist()) for key in ("episode_index", "frame_index", "action")}
    if source == "lerobot":
        pytest.importorskip("lerobot")
        from tests.trainer import load

        given, pairs = load(root, episodes=list(range(40, 220))), curate.read_pairs(root)
    dataset = curate.PairDataset(given, pairs, stride=8)
    pairs = pairs.query("preferred_episode >= 40 and rejected_episode >= 40") if source == "lerobot" else pairs
    batch = next(iter(torch.utils.data.DataLoader(dataset, 20)))
    assert len(dataset) == len(pairs) and batch["action"].shape == (20, 2, 9, 4) and not batch["mask"].all()
    for at, pair in enumerate(pairs[:20].to_dict("records")):
        for side, name in enumerate(("preferred", "rejected")):
            start, mask = pair[f"{name}_start"], batch["mask"][at, side]
            assert batch["frame_index"][at, side][mask].tolist() == [*range(start, start + pair[f"{name}_length"], 8)]
            assert set(batch["episode_index"][at, side].tolist()) == {pair[f"{name}_episode"]}


def test_pairs_of_other_frames_are_refused(tmp_path):
    pairs = curate.pairs(edited(tmp_path), "0-7")
    with pytest.raises(curate.CurateError, match="not of these frames"):
        curate.PairDataset({"episode_index": np.arange(22).repeat(5)}, pairs)


def test_the_loss_is_pgpgs():
    errors, frozen = torch.rand(2, 3, 2, 6, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    mask = torch.arange(6) < torch.tensor([[6, 4], [1, 6], [5, 5]])[..., None]
    expected = 0
    for pair in range(3):
        totals = []
        for side in range(2):
            valid = int(mask[pair, side].sum())
            steps = [min(0.2, max(-0.2, float(errors[pair, side, t] - frozen[pair, side, t]))) for t in range(valid)]
            totals.append(sum(0.9**t * step for t, step in enumerate(steps)) / max(1, valid / 2))
        z = -0.5 * (totals[0] - 0.25 * totals[1])
        expected += (0.9 * math.log1p(math.exp(-z)) + 0.1 * math.log1p(math.exp(z))) / 3
    options = {"gamma": 0.9, "clip_preferred": True, "smoothing": 0.1, "chunk": 2}
    assert curate.cpl_loss(errors, frozen, mask, beta=0.5, **options).item() == pytest.approx(expected)
    assert curate.cpl_loss(errors, frozen, mask, beta=0.05, diffusion_steps=10, **options) == pytest.approx(expected)


def test_the_loss_pulls_towards_the_preferred_and_pushes_from_the_rejected():
    errors = torch.ones(1, 2, 3, requires_grad=True)
    curate.cpl_loss(errors, errors, torch.tensor([[[True, True, False]] * 2])).backward()
    assert errors.grad.sign().tolist() == [[[1, 1, 0], [-1, -1, 0]]]
    with pytest.raises(curate.CurateError, match="pairs, 2, steps"):
        curate.cpl_loss(errors[0], errors[0])
