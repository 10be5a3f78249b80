import numpy as np

from gmrfmpi.results.running import Histograms, Moments


def test_running_summaries_match_those_of_all_draws():
    rng = np.random.default_rng(0)
    draws = np.column_stack([1e8 + rng.standard_normal(20_000), rng.gamma(5, size=20_000), rng.standard_t(4, 20_000)])
    sd = draws.std(axis=0, ddof=1)
    moments, histograms = Moments.about(draws[0]), Histograms.about(draws[:20].mean(axis=0), sd * [1, 0.4, 2])
    for batch in np.array_split(draws, 7):
        moments.add(batch)
        histograms.add(batch)
    np.testing.assert_allclose(moments.mean(len(draws)), draws.mean(axis=0), rtol=1e-12)
    np.testing.assert_allclose(moments.sd(len(draws)), sd, rtol=1e-9)
    for p in (0.025, 0.975):
        assert (abs(histograms.quantile(p) - np.quantile(draws, p, axis=0)) < 0.03 * sd).all()
