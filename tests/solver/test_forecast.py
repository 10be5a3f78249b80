"""The outline and the forecast against what real ranks then hold and do."""

import numpy as np
import pytest

from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.solver.balance import assign_ranks
from gmrfmpi.solver.dissection import Knife
from gmrfmpi.solver.forecast import Forecast, Machine
from gmrfmpi.solver.precision import Precision, Structure
from gmrfmpi.solver.stencil import Stencil


def matrix(shape, squared=False):
    K = Stencil.laplacian(shape, (1.0,) * len(shape)) + Stencil.identity(shape)
    return K @ K if squared else K


def forecast(Q, ranks):
    outline = Structure(Q, None, ranks).dissection.outline
    return Forecast(outline, assign_ranks(outline, outline.work.cycles, ranks), ranks)


@pytest.mark.parametrize("ranks", [1, 3, 8])
@pytest.mark.parametrize(
    "Q", [matrix((300, 200)), matrix((150, 150), True), matrix((30, 25, 28)), matrix((150, 150)).tocsr()]
)
def test_predicted_flops_and_storage(Q, ranks):
    crew, expected = Crew(Team(), ranks), forecast(Q, ranks)
    layouts = crew.map(lambda team: Precision.of(team, Q).layout, crew.teams)
    np.testing.assert_allclose(expected.flops, [each.flops() for each in layouts], rtol=0.15)
    np.testing.assert_allclose(expected.stored, [each.separators.stored for each in layouts], rtol=0.3)
    np.testing.assert_allclose(expected.nodes, [each.size for each in layouts], rtol=1e-9)
    assert max(each.size for each in layouts) < 1.6 * Q.shape[0] / ranks + 2000


def test_forty_eight_ranks_share_a_large_lattice():
    one, many = (forecast(matrix((2771, 2771)), ranks) for ranks in (1, 48))
    machine = Machine(cycle=2e-10, entry=3e-10)
    assert many.flops.max() < one.flops.sum() / 32
    assert many.bytes(1, 5).max() < one.bytes(1, 5).max() / 20
    assert 24 < one.refactor(machine).total / many.refactor(machine).total < 48
    assert many.refactor(machine._replace(bandwidth=1e8)).total > 5 * many.refactor(machine).total


@pytest.mark.parametrize("seed", range(30))
def test_cuts_separate_and_every_cell_is_listed_once(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 12, rng.integers(1, 5)).tolist())
    links = rng.integers(-2, 3, (rng.integers(4), len(shape)))
    knife = Knife.of(shape, links)
    assert sorted(knife.cells(knife.whole(), np.ones(1, bool))) == list(range(np.prod(shape)))
    *parts, cut = knife.cut(knife.whole())
    a, b, c = (knife.cells(part, np.zeros(1, bool)) for part in parts)
    assert sorted([*a, *b, *c] if cut[0] else c) == list(range(np.prod(shape)))
    if cut[0]:
        in_a, in_b = (np.transpose(np.unravel_index(side, shape)) for side in (a, b))
        assert not {tuple(cell) for link in (*links, *-links) for cell in in_a + link} & set(map(tuple, in_b))
