import pytest

from gmrfmpi.run.plan import plans


@pytest.mark.parametrize(
    ("ranks", "threads", "chains", "cycles", "forced", "expected"),
    [
        (1, 1, 4, 1e9, None, (1, 1, 1)),
        (2, 1, 4, 1e9, None, (2, 1, 1)),
        (48, 1, 4, 1e9, None, (4, 12, 1)),
        (3, 1, 4, 1e9, None, (1, 3, 1)),
        (48, 1, 4, 1e5, None, (4, 1, 1)),
        (3, 1, 1, 1e5, 3, (1, 3, 1)),
        (5, 1, 4, 1e5, 2, (2, 2, 1)),
        (2, 1, 4, 1e5, 8, (1, 2, 1)),
        (1, 8, 4, 1e9, None, (4, 2, 8)),
        (2, 4, 1, 1e9, None, (1, 8, 4)),
        (1, 8, 4, 1e5, None, (1, 1, 1)),
        (1, 2, 4, 1e5, 2, (1, 2, 2)),
    ],
)
def test_the_quickest_plan(ranks, threads, chains, cycles, forced, expected):
    plan = next(plans(ranks, threads, chains, cycles, forced))
    assert (plan.teams, plan.ranks_per_chain, plan.threads) == expected
    run = sorted(chain for rank in range(ranks * threads) for chain in plan.chains_of(rank))
    assert run == sorted([*range(chains)] * plan.ranks_per_chain)


def test_the_last_plan_spreads_one_chain_over_every_rank():
    assert [*plans(48, 1, 4, 1e5, None)][-1] == (4, 1, 48, 1)
