"""The published rules, against the outputs of their authors' code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import curate
from curate.preference.sampling import segment_scores
from curate.progress.coverage import coverage_costs, log_reward
from curate.progress.published import Published, distances, temperatures
from tests.builders import build
from tests.support import reference


def cases(kind):
    found = [case for case in reference("orca")["cases"] if case["kind"] == kind]
    assert found
    return [(case["inputs"], case["expected"]) for case in found]


def test_coverage_matches_orcas_own():
    for inputs, expected in cases("cost_matrix"):
        costs = np.array(inputs["cost"]).T / inputs["tau"]
        assert np.isfinite(log_reward(costs)).all()
        np.testing.assert_allclose(np.exp(log_reward(costs)), expected["reward"], rtol=1e-9)
        if "coverage" in expected:
            np.testing.assert_allclose(np.exp(-coverage_costs(costs[:-1])).T, np.array(expected["coverage"])[:, :-1])


def test_orca_from_embeddings():
    for inputs, expected in cases("orca_pipeline"):
        episode, references = np.array(inputs["episode"]), [*map(np.array, inputs["references"])]
        np.testing.assert_allclose(distances(episode, references[expected["chosen_reference"]]).T, expected["cost"])
        np.testing.assert_allclose(np.exp(Published(references, "orca").logs(episode)), [expected["reward"]], rtol=1e-6)


def test_pgpg_from_embeddings():
    for inputs, expected in cases("pgpg_pipeline"):
        episode, references = np.array(inputs["episode"]), [*map(np.array, inputs["references"])]
        for each, tau in zip(references, expected["tau"], strict=True):
            np.testing.assert_allclose(temperatures(distances(episode, each, 1e-8)), tau, rtol=1e-9)
        curves = np.exp(Published(references, "pgpg").logs(episode))
        np.testing.assert_allclose(curves, expected["progress"], rtol=1e-9)
        scores = [segment_scores(curves, np.array([start]), n)[0] for start, n in inputs["segments_start_length"]]
        np.testing.assert_allclose(scores, expected["segment_score"], atol=1e-5 * curves.max())


def test_pgpg_through_the_command(tmp_path):
    inputs, expected = cases("pgpg_pipeline")[0]
    states = [*map(np.array, [*inputs["references"], inputs["episode"]])]
    root = build(tmp_path, [{"observation.state": s, "action": s} for s in states], names=None, robot_type="unknown")
    found = curate.score_progress(root, "0-2", method="pgpg")
    np.testing.assert_allclose(found.attrs["progress"][3], np.max(expected["progress"], axis=0), rtol=1e-3)
    assert found.log_completion[3] == pytest.approx(np.log(found.completion[3]), abs=1e-5)


@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 8)), elements=st.floats(0, 3)))
def test_coverage_is_the_recurrence(costs):
    plain = np.pad(np.zeros(costs.shape), 1)[:-1, :-1]
    plain[0] = 1
    for j, t in np.ndindex(costs.shape):
        plain[j + 1, t + 1] = max(plain[j + 1, t], plain[j, t + 1] * np.exp(-costs[j, t]))
    np.testing.assert_allclose(np.exp(-coverage_costs(costs)), plain[1:, 1:])
