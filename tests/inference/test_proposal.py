"""Every kind of step must leave the target as it is, whatever the surrogate has learnt."""

import numpy as np
import pytest
from scipy import special, stats

from gmrfmpi.inference.mcmc.proposal import Proposal

MODES = np.array([[-2.0, 1.0], [2.0, 0.0]])


def banana(u):
    return -(u[..., 0] ** 2 + ((u[..., 1] - 0.4 * u[..., 0] ** 2) / 0.3) ** 2) / 2


def from_banana(rng, count):
    first, second = rng.standard_normal((2, count))
    return np.column_stack([first, 0.4 * first**2 + 0.3 * second])


def learnt(modes, target=banana):
    rng = np.random.default_rng(0)
    starts, ends = from_banana(rng, 200), 1.5 * rng.standard_normal((200, 2))
    return Proposal.fitted(starts.mean(axis=0), np.cov(starts.T), modes).informed(
        starts, ends, target(ends) - target(starts)
    )


def stepped(proposal, heat=1.0, planted=0.0, count=6000):
    """Exact draws, the same after one step, and the mean chance of acceptance."""
    rng = np.random.default_rng(1)
    before = from_banana(rng, count)
    moves = [
        proposal.propose(u, 1.2, rng.standard_normal(proposal.normals_needed()), list(rng.random(2)), heat)
        for u in before
    ]
    ends, corrections = np.array([move.u for move in moves]), np.array([move.correction for move in moves])
    chances = np.exp(np.minimum(banana(ends) - banana(before) + (1 - planted) * np.maximum(corrections, -1e9), 0))
    return before, np.where((rng.random(count) < chances)[:, None], ends, before), chances.mean()


def least_p_value(before, after):
    changes = [
        f(after) - f(before) for f in (banana, lambda u: special.expit(u[:, 0]), lambda u: special.expit(u[:, 1]))
    ]
    return min(stats.ttest_1samp(each, 0).pvalue for each in changes)


@pytest.mark.parametrize(
    ("modes", "target", "heat"),
    [(MODES[:1], banana, 1.0), (MODES, banana, 3.0), (MODES[:1], lambda u: -((u - 1) ** 2).sum(axis=-1), 1.0)],
    ids=["right", "hot, with jumps", "wrong"],
)
def test_the_target_is_kept(modes, target, heat):
    assert least_p_value(*stepped(learnt(modes, target), heat)[:2]) > 0.003


def test_a_planted_bias_is_caught():
    assert least_p_value(*stepped(learnt(MODES[:1]), planted=0.3)[:2]) < 1e-4


def test_the_surrogate_follows_a_ridge():
    proposal = learnt(MODES[:1])
    assert stepped(proposal, count=1000)[2] > stepped(proposal._replace(surface=np.empty(0)), count=1000)[2] + 0.12


def test_the_gains_of_proposals_show_a_centre_that_the_chain_has_not_reached():
    rng, top = np.random.default_rng(1), np.array([0.12, -0.1])
    starts, ends = rng.normal(0, 0.1, (2, 100, 2))
    gains = (((starts - top) ** 2).sum(axis=1) - ((ends - top) ** 2).sum(axis=1)) / (2 * 0.09**2)
    proposal = Proposal.fitted(np.zeros(2), 0.01 * np.eye(2), np.zeros((1, 2)))
    found = proposal.recentred(starts, ends, np.append(gains[:-2] + rng.normal(0, 0.3, 98), [np.nan, -np.inf]))
    np.testing.assert_allclose(found.centre, top, atol=0.01)
