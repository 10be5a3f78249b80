import numpy as np
import pandas as pd
import pytest

from gmrfmpi.results import convergence
from gmrfmpi.results.convergence import doubts, shortfalls

pytestmark = pytest.mark.filterwarnings("error")
APART = np.array([0, 0, 0, 1.0])[:, None]


def noise(*shape):
    return np.random.default_rng(3).standard_normal((4, 500, *shape))


def test_independent_draws_pass():
    assert shortfalls({"a": noise()}, {"field": noise(50), "untracked": noise(0)}) == []
    assert shortfalls({}, {"field": noise(50)}) == shortfalls({"a": noise()}, {}) == []


@pytest.mark.parametrize(
    ("draws", "words"),
    [
        (noise() + APART, "(over 1.01)"),
        (np.repeat(noise()[:, :50], 10, axis=1), "bulk ESS"),
        (np.full((4, 500), 0.3), "never moved from 0.3"),
        (np.where(noise() > 3, np.nan, noise()), "not finite"),
    ],
)
def test_a_bad_scalar_is_named_and_spares_the_work_on_nodes(draws, words, monkeypatch):
    monkeypatch.delattr(convergence, "r_hat")
    [sentence] = shortfalls({"good": noise(), "bad": draws}, {"field": noise(5)})
    assert sentence.startswith("bad ") and words in sentence


def test_a_sticky_tail_alone_is_a_shortfall():
    draws = noise()
    draws[:, 100:112] = draws[:, 350:362] = -3 - np.abs(draws[:, :12])
    assert "tail ESS" in shortfalls({"a": draws}, {})[0]


def test_three_draws_are_too_few():
    assert shortfalls({"a": noise()[:, :3]}, {}) == ["a has too few draws to judge."]


def test_one_node_in_a_hundred_may_stray_and_fixed_nodes_do_not_count():
    field = noise(100)
    pinned = np.stack([np.zeros((4, 500)), 1e-17 * (noise() + APART)], axis=-1)
    field[..., 0] += APART
    assert shortfalls({"a": noise()}, {"pinned": pinned, "field": field}) == []
    field[0, 0, 1] = np.nan
    [sentence] = shortfalls({"a": noise()}, {"pinned": pinned, "field": field})
    assert sentence.startswith("2 of 100 tracked nodes have R-hat over 1.02") and "in field" in sentence


def test_doubts_are_looser():
    names = ["a", "b", *(f"f[{k}]" for k in range(101))]
    figures = {"mean": 0.0, "sd": 1.0, "ess_bulk": 100.0, "ess_tail": 20.0, "r_hat": 1.05}
    summary = pd.DataFrame(figures, index=names)
    summary.loc["f[0]", ["sd", "r_hat"]] = 0, np.nan
    summary.loc["f[1]", "r_hat"] = 1.25
    assert doubts(summary, ["a", "b"]) == []
    summary.loc["a", "ess_bulk"], summary.loc["b", "r_hat"], summary.loc["f[2]", "r_hat"] = 99.9, 1.0501, 1.5
    assert doubts(summary, ["a", "b"]) == [
        "a has bulk ESS 99 (under 100).",
        "b has R-hat 1.051 (over 1.05).",
        "2 of 100 tracked nodes have R-hat over 1.05; the worst is 1.5, in f[2].",
    ]
