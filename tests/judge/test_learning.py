"""The parts that take arrays."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import curate
from curate.preference.spear.answerability import Looks, answer_chances, temperature
from curate.preference.spear.coverage import facility_location, pair_similarity
from curate.preference.spear.laplace import fit_posterior, logistic
from curate.preference.spear.reward import RewardEnsemble, information_gain
from curate.preference.spear.trial import Trial, hold_out


def scene(seed, count=400):
    """Frames' progress, and features that show it among other things."""
    random = np.random.default_rng(seed)
    progress = random.random(count)
    hidden = np.column_stack([3 * progress, random.normal(size=(count, 4))])
    return progress, hidden @ random.normal(size=(5, 12))


def gaps(progress, pairs):
    return progress[pairs[:, 0]] - progress[pairs[:, 1]]


def test_the_fit_is_the_optimum_and_leaving_out_is_close_to_refitting():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(60, 4))
    signs = np.sign(inputs @ [2, -1, 0, 0] + random.logistic(size=60))

    def optimum(rows):
        return minimize(lambda w: w @ w / 2 - log_expit(signs[rows] * (inputs[rows] @ w)).sum(), np.zeros(4)).x

    fit = fit_posterior(inputs @ inputs.T, lambda logits: logistic(logits, signs))
    np.testing.assert_allclose(inputs.T @ fit.weights, optimum(slice(None)), atol=0.01)
    refitted = [inputs[row] @ optimum(np.arange(60) != row) for row in range(10)]
    np.testing.assert_allclose(fit.left_out[:10], refitted, atol=0.05)


def test_information_is_the_members_disagreement_and_answers_use_it_up():
    assert information_gain(np.array([[0.0, 0], [9, 9], [30, -30]])) == pytest.approx([0, 0, np.log(2)], abs=1e-6)
    points, ensemble, gains = np.eye(4, dtype=np.float32), RewardEnsemble(4, 0), []
    for count in (0, 30):
        ensemble.fit(points[[0] * count], points[[1] * count], np.zeros(count, int), np.ones(count, int))
        members = ensemble.members(points, 0)
        gains.append(information_gain(members[[0, 2]] - members[[1, 3]]))
    assert gains[1][0] < gains[0][0] / 5 and gains[1][1] > 0.8 * gains[0][1]


def test_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, 4000)
    assert temperature(3 * logits, np.where(random.random(4000) < expit(logits), 1, -1)) == pytest.approx(3, rel=0.1)


def test_answerability_finds_the_patch_that_matters():
    random = np.random.default_rng(0)
    patches, pairs = random.random((300, 16, 1)), random.integers(300, size=(900, 2))
    answered = np.abs(gaps(patches[:, 5, 0], pairs)) > 0.3
    cues = Looks(random.normal(size=(300, 8)), patches).cues(pairs, np.zeros(900))
    assert np.mean((answer_chances(cues[:400], answered[:400], cues[400:]) > 0.5) == answered[400:]) > 0.85


@pytest.mark.parametrize("seed", range(5))
def test_facility_location_keeps_its_guarantee_and_skips_duplicates(seed):
    random = np.random.default_rng(seed)
    first, second = random.normal(size=(2, 6, 3))
    similarity, worth = pair_similarity(np.vstack([first, second]), np.vstack([second, first])), random.random(12)
    chosen = facility_location(similarity, worth, 3)
    best = max(similarity[list(batch)].max(axis=0) @ worth for batch in itertools.combinations(range(12), 3))
    assert similarity[chosen].max(axis=0) @ worth >= (1 - 1 / np.e) * best and len(set(chosen % 6)) == 3


def test_the_simulated_judge_has_the_papers_rates():
    true = np.random.default_rng(0).normal(size=40_000)
    answers = curate.SimulatedJudge(true)(true)
    assert np.mean(answers == 0) == pytest.approx(0.555, abs=0.01)
    assert np.mean((answers * true)[answers != 0] > 0) == pytest.approx(0.923, abs=0.01)


def test_chosen_queries_are_answered_more_often_than_random_ones_and_never_repeat():
    progress, features = scene(0)
    abstained, tasks = {}, np.arange(400) % 2
    for rule in ("random", "combined"):
        learner, pairs = curate.PreferenceLearner(features, tasks=tasks, rule=rule), np.zeros((0, 2), int)
        judge, answers = curate.SimulatedJudge(progress - progress[::-1]), []
        for _ in range(8):
            pairs = np.vstack([pairs, batch := learner.choose(16)])
            answers += list(judge(gaps(progress, batch)))
            learner.learn(pairs, answers)
        assert len(np.unique(np.sort(pairs), axis=0)) == 128 and not gaps(tasks, pairs).any()
        assert np.corrcoef(learner.reward(features), progress)[0, 1] > 0.85
        abstained[rule] = answers.count(0)
    assert abstained["combined"] < 0.75 * abstained["random"]


def test_held_out_answers_reach_neither_the_choice_nor_the_tested_reward():
    progress, features = scene(1)
    held = hold_out([f"{frame // 20:02}" for frame in range(400)])
    trials = [Trial(features, features[..., None], np.zeros(400, int), held, 0) for _ in range(2)]
    pairs = np.vstack([trial.next_batch(np.zeros((0, 2), int), np.zeros(0, int), 16) for trial in trials])[:16]
    for _ in range(5):
        true = np.sign(gaps(progress, pairs)).astype(int)
        flipped = np.where(held[pairs[:, 0]], -true, true)
        verdicts = [trial.conclude(pairs, answers) for trial, answers in zip(trials, (true, flipped), strict=True)]
        batches = [trial.next_batch(pairs, answers, 16) for trial, answers in zip(trials, (true, flipped), strict=True)]
        np.testing.assert_array_equal(*batches)
        assert verdicts[0].correct + verdicts[1].correct == verdicts[0].answers
        pairs = np.vstack([pairs, batches[0]])
    assert not verdicts[0].refusal and verdicts[1].refusal
    tested = pairs[held[pairs].any(axis=1)]
    assert held[tested].all() and len(np.unique(tested)) == tested.size


def test_guesses_are_refused_even_beside_a_task_with_good_answers():
    progress, features = scene(2)
    tasks, held, random = (np.arange(400) % 8 < 2) * 1, np.arange(400) < 200, np.random.default_rng(0)
    trial, pairs = Trial(features, features[..., None], tasks, held, 0), np.arange(400).reshape(-1, 2)
    assert all(trial.conclude(pairs, random.choice([-1, 0, 1], 200)).refusal for _ in range(20))
    mixed = np.where(tasks[pairs[:, 0]], random.choice([-1, 1], 200), np.sign(gaps(progress, pairs))).astype(int)
    assert trial.conclude(pairs, mixed).tasks == {0}
