import pytest

from gmrfmpi.run.plan import make_plan


@pytest.mark.parametrize(
    ("ranks", "chains", "cycles", "forced", "teams", "size"),
    [
        (1, 4, 1e9, None, 1, 1),
        (2, 4, 1e9, None, 2, 1),
        (48, 4, 1e9, None, 4, 12),
        (3, 4, 1e9, None, 1, 3),
        (48, 4, 1e5, None, 4, 1),
        (3, 1, 1e5, 3, 1, 3),
        (5, 4, 1e5, 2, 2, 2),
        (2, 4, 1e5, 8, 1, 2),
    ],
)
def test_plan(ranks, chains, cycles, forced, teams, size):
    plan = make_plan(ranks, chains, cycles, forced)
    assert (plan.teams, plan.ranks_per_chain) == (teams, size)
    assert sorted(chain for rank in range(ranks) for chain in plan.chains_of(rank)) == sorted([*range(chains)] * size)
