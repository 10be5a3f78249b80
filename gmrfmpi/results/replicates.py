"""The posterior predictive check: the data beside data that are simulated from the fit's joint draws."""

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.families.base import Observations
from gmrfmpi.model.families.cox import Cox
from gmrfmpi.model.families.survival import Exponential, Weibull
from gmrfmpi.model.predictor import NewRows
from gmrfmpi.results.backdrop import Check, Comparison
from gmrfmpi.results.posterior import Posterior
from gmrfmpi.results.prediction import JointDraws, kept_whole, predictor_of

REPLICATES, MOST_ROWS, MOST_SUBJECTS = 200, 5000, 2000
LEVEL_VALUES, FEWEST_DRAWS = 4_000_000, 10  # what the joint draws may take, and how few that may make them
GROUPS, RANGES = 10, 20
RARE = 0.0075  # of the replicates: with so few beyond the data, those stand out


def predictive_check(model: Model, posterior: Posterior) -> Check:
    family, rng = model.family, np.random.default_rng([1, posterior.run.get("seed", 0)])
    timed, seen = isinstance(family, Cox | Exponential | Weibull), np.flatnonzero(model.observed)
    if isinstance(family, Exponential | Weibull) and np.isfinite(model.rows.more[seen, 3]).any():
        return Check("Some times are censored on the left or in an interval, so their time at risk is not known.")
    chosen = np.sort(rng.choice(seen, min(seen.size, MOST_SUBJECTS if timed else MOST_ROWS), replace=False))
    levels = sum(term.mean.size for term in posterior.terms.values()) or 1
    chains, kept = kept_whole(posterior)
    count = min(REPLICATES, max(LEVEL_VALUES // levels, FEWEST_DRAWS), chains * kept.size)
    draws = JointDraws(posterior, count, None)
    again = np.arange(REPLICATES) % count
    own = {key: each[again, None] for key, each in draws.values(predictor_of(posterior).own).items()}

    def predictor(origin: Ints, added: Ints | None = None) -> Floats2:
        """(replicate, row): η with the offset, at rows of the data or at those that the family made of them."""
        designs = {
            each.name: each.domain.design[origin if is_users else added]
            for each in model.components
            if (is_users := each.name in predictor_of(posterior).terms) or added is not None
        }
        rows = NewRows(model.design.X.tocsr()[origin], designs, model.rows.offset[origin], None)
        return draws.at(rows)["link"][again] + rows.offset

    unit = "cells" if model.shown else "rows"
    words = f"{REPLICATES} data sets were simulated from {count} joint draws, at " + (
        f"the data's {seen.size:,} {unit}."
        if chosen.size == seen.size
        else f"a random {chosen.size:,} of the {seen.size:,} {unit}."
    )
    eta, rows = predictor(chosen), model.rows.take(chosen)
    if isinstance(family, Cox):
        pieces = np.flatnonzero(np.isin(model.origin, chosen))
        split, subject = model.rows.take(model.observed.size + pieces), chosen.searchsorted(model.origin[pieces])
        cuts, hazards = np.array(family.cuts), split.size * np.exp(predictor(model.origin[pieces], pieces))
        period = model.components[-1].own.design[pieces].indices
        by_period, by_row = _sums(hazards, period, cuts.size + 1), _sums(hazards, subject, chosen.size)
        return _of_events(words, rng, eta, rows.y, np.bincount(period, split.y, cuts.size + 1), by_period, by_row, cuts)
    if isinstance(family, Exponential | Weibull):
        events = rows.more[:, 0]
        shares = np.arange(1, GROUPS) / GROUPS
        cuts = np.unique(np.quantile(rows.y[events > 0] if events.any() else rows.y, shares, method="inverted_cdf"))
        hazards = np.array([-family.log_kernel(eta, _until(rows, cut / family.unit), own) for cut in (*cuts, np.inf)])
        by_period = np.diff(hazards.sum(axis=2), axis=0, prepend=0).T
        counted = np.bincount(cuts.searchsorted(rows.y), events, cuts.size + 1)
        return _of_events(words, rng, eta, events, counted, by_period, hazards[-1], cuts)
    first, second = (family.simulate(rng, eta, rows.size, own) for _ in range(2))
    return _of_responses(words, model.design.response, eta, rows.y, first, second)


def standing_out(comparison: Comparison) -> np.ndarray:
    return np.minimum(comparison.above, 1 - comparison.above) < RARE


def _until(rows: Observations, time: float) -> Observations:
    """Survival rows censored at a time, whose log likelihood is minus the hazard that they ran until then."""
    _, entry, alive, by = rows.more.T
    alive = np.maximum(np.minimum(alive, np.log(time)), entry)
    return rows._replace(more=np.column_stack([np.zeros(entry.size), entry, np.maximum(alive, -700), by]))


def _of_responses(words: str, name: str, eta: Floats2, y: Floats, first: Floats2, second: Floats2) -> Check:
    """Two replicates of each draw are exchangeable with the data, so the second gives the scatter a yardstick."""
    whole = bool((y == y.round()).all() and (first == first.round()).all())
    binary = whole and min(y.min(), first.min()) >= 0 and max(y.max(), first.max()) <= 1
    statistics = {"mean": (y.mean(), first.mean(axis=1))}
    if not binary:
        statistics |= {
            key: (function(y), function(first, axis=1))  # type: ignore[operator]
            for key, function in {"sd": np.std, "least value": np.min, "greatest value": np.max}.items()
        }
        statistics["scatter about the model"] = abs(y - second).mean(axis=1), abs(first - second).mean(axis=1)
    if whole and not binary:
        statistics["share of zeros"] = (y == 0).mean(), (first == 0).mean(axis=1)
    observed = np.column_stack([np.broadcast_to(pair[0], len(first)) for pair in statistics.values()])
    return Check(
        words,
        f"mean {name}",
        _compared(list(statistics), observed, np.column_stack([pair[1] for pair in statistics.values()])),
        frequencies=None if binary else _frequencies(y, first, whole),
        groups=_by_predictor(eta, y - first, averaged=True),
    )


def _of_events(
    words: str,
    rng: np.random.Generator,
    eta: Floats2,
    events: Floats,
    counted: np.ndarray,
    by_period: Floats2,
    by_row: Floats2,
    cuts: Floats,
) -> Check:
    """Given who was at risk and for how long, a number of events varies about the summed hazard as a Poisson's."""
    edges = [f"{cut:.3g}" if cut < 1000 else f"{cut:.0f}" for cut in cuts]
    periods = rng.poisson(by_period.clip(0, 1e15))
    return Check(
        f"{words} Each keeps the observed times at risk, which allows for censoring, and draws the events anew.",
        "events",
        _compared(["number of events"], counted.sum(keepdims=True), periods.sum(axis=1, keepdims=True)),
        periods=_compared([*edges, "later"], counted, periods),
        groups=_by_predictor(eta, events - rng.poisson(by_row.clip(0, 1e15)), averaged=False),
    )


def _frequencies(y: Floats, replicates: Floats2, whole: bool) -> Comparison:
    """Ranges are named by their lower ends, and the outer ones are open. Those of skewed counts widen."""
    low, high = y.min(), y.max()
    starts = np.linspace(low, high, RANGES + 1)[:-1]
    if low >= 0 and high - low > 5 * (np.median(y) - low):
        shift = 1.0 if whole else y[y > 0].min() * (low == 0)
        starts = np.geomspace(low + shift, high + shift, RANGES + 1)[:-1] - shift
    if whole:
        starts = np.arange(low, high + 1) if high - low < RANGES else np.ceil(starts - 1e-9)
    elif high > low:  # to round numbers
        starts = np.array(list(map(round, starts.tolist(), (-np.floor(np.log10(np.gradient(starts)))).astype(int))))
    starts = np.unique(starts) + 0.0
    ranges = starts[1:].searchsorted(np.vstack([y, replicates]), "right")
    counts = np.array([np.bincount(each, minlength=starts.size) for each in ranges])
    return _compared([f"{start:.0f}" if whole else f"{start:.12g}" for start in starts], counts[0], counts[1:])


def _by_predictor(eta: Floats2, gaps: Floats2, averaged: bool) -> Comparison | None:
    """Each draw sorts the rows by its own η. By the posterior mean, shrinkage alone would look like misfit."""
    if (count := min(GROUPS, eta.shape[1] // 5)) < 2 or not np.ptp(eta, axis=1).any():
        return None
    ends = np.arange(count + 1) * eta.shape[1] // count
    shuffled = np.random.default_rng(0).permutation(eta.shape[1])  # ties must not follow the file's order
    order = shuffled[eta[:, shuffled].argsort(axis=1, kind="stable")]
    sums = np.add.reduceat(np.take_along_axis(gaps, order, axis=1), ends[:-1], axis=1)
    return _compared([str(k + 1) for k in range(count)], np.zeros(count), sums / (np.diff(ends) if averaged else 1))


def _sums(values: Floats2, groups: Ints, count: int) -> Floats2:
    return np.array([np.bincount(groups, each, count) for each in values])


def _compared(names: list[str], observed: np.ndarray, replicated: np.ndarray) -> Comparison:
    above = ((replicated > observed) + (replicated == observed) / 2).mean(axis=0)
    quantiles = np.quantile(replicated, [0.025, 0.5, 0.975], axis=0)
    return Comparison(names, np.atleast_2d(observed).mean(axis=0), quantiles, above)
