"""A fit in sentences and tables, from its record. Every key may be absent from an earlier version's."""

import math
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.inputs.messages import clip, listing
from gmrfmpi.results import convergence
from gmrfmpi.results.backdrop import Check
from gmrfmpi.results.figures.gallery import Gallery
from gmrfmpi.results.figures.parameters import prior_of
from gmrfmpi.results.posterior import Posterior
from gmrfmpi.results.replicates import standing_out

MOST_ROWS = 60
METHODS = {
    "mcmc": "exact MCMC",
    "inla": "nested Laplace approximation (INLA)",
    "vi": "variational inference",
    "ep": "expectation propagation",
    "smoother": "a linearising smoother",
}
FAMILIES = {
    "gaussian": "is normal",
    "student_t": "follows Student's t",
    "poisson": "is a Poisson count",
    "nbinomial": "is a negative binomial count",
    "binomial": "is binomial",
    "beta": "is a proportion with a beta distribution",
    "gamma": "has a gamma distribution",
    "zeroinflated": "is a count with extra zeros",
    "hurdle": "is a count whose zeros have a chance of their own",
    "exponential": "is a time to an event, with a constant hazard",
    "weibull": "is a time to an event, with a Weibull hazard",
    "cox": "is a time to an event, with proportional hazards over a baseline that is constant in each interval",
    "lgcp": "is the number of points of a log-Gaussian Cox process in each small cell",
}
TERMS = {
    "iid": "independent effects",
    "besag": "effects that resemble their neighbours' (an intrinsic autoregression)",
    "besagproper": "effects that resemble their neighbours' (a proper autoregression)",
    "leroux": "effects between independent and spatially smooth (Leroux's model)",
    "bym": "the sum of spatially smooth and independent effects (BYM)",
    "bym2": "a mix of spatially smooth and independent effects (BYM2)",
    "rw1": "a random walk of first order",
    "rw2": "a smooth curve (a random walk of second order)",
    "ar1": "an autoregression of first order",
    "seasonal": "a seasonal pattern that may drift",
    "matern": "a smooth Matérn field",
    "markov_gp": "a Matérn Gaussian process",
    "generic": "effects with a given precision matrix",
    "iid1d": "independent effects",
    "iid2d": "pairs of correlated effects",
    "iid3d": "triples of correlated effects",
}
FAMILY_KEYS = ("trials", "exposure", "scale", "offset", "event", "entry", "upper", "strata")
CRITERIA = {
    "waic": ("WAIC", "estimated error in predicting new rows; less is better"),
    "p_waic": ("its penalty", "an effective number of parameters"),
    "dic": ("DIC", "mean deviance plus a penalty; less is better"),
    "p_d": ("its penalty", "an effective number of parameters"),
    "mean_deviance": ("mean deviance", "−2 times the mean log likelihood"),
    "log_cpo": ("log CPO", "sum of each row's log density given the others; more is better"),
    "unreliable_rows": ("unreliable rows", "rows whose CPO is in doubt"),
    "effective_parameters": ("effective parameters", "the sum of the rows' leverages"),
    "log_marginal_likelihood": ("log marginal likelihood", "log p(y); more is better"),
    "objective": ("objective", "the method's own log p(y | θ)"),
}
COLUMNS = {
    **{"mean": "mean", "sd": "sd", "q025": "2.5%", "q50": "50%", "q975": "97.5%", "mcse_mean": "MCSE"},
    **{"ess_bulk": "bulk ESS", "ess_tail": "tail ESS", "r_hat": "R-hat"},
    **{"check_error": "error in sds", "check_mcse": "its MCSE"},
}
STYLES = {"ess_bulk": ",.0f", "ess_tail": ",.0f", "r_hat": ".3f", "check_error": "+.2f", "check_mcse": ".2f"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    numbers: range = range(0)  # the columns that hold them
    marked: frozenset[int] = frozenset()  # rows to be noticed


class Verdict(NamedTuple):
    tone: str  # good, fair or bad
    headline: str
    details: list[str]


def number(value: Any, style: str = ".4g") -> str:
    if value is None or not math.isfinite(value):
        return ""
    return format(value, ",.0f" if style == ".4g" and 9999 < abs(value) < 1e9 else style).replace("-", "−")


def verdict(gallery: Gallery) -> Verdict:
    run, summary = gallery.posterior.run, gallery.summary
    problems, optimised = list(run.get("problems", [])), bool(run.get("optimised"))
    if gallery.posterior.curves:
        details = ["The hyperparameters were optimised: all else, the check too, takes them as known."] * optimised
        tone, headline = "fair", "This approximation was not checked."
        if errors := {key: value for key, value in run.get("check", {}).get("error", {}).items() if number(value)}:
            worst = max(errors, key=lambda name: abs(errors[name]))
            tone, headline = "good", "The approximation passed its check."
            details.append(
                f"Against {run['check']['draws']:,} exact draws, the largest error in a posterior mean is "
                f"{number(errors[worst], '+.2f')} sds, for {worst}."
            )
        elif "check" not in run:
            details.append("To compare it with exact chains, set inference.check.")
    else:
        scalars = summary.iloc[: len(gallery.posterior.scalars) or None]
        r_hat, ess = scalars["r_hat"].max(), scalars[["ess_bulk", "ess_tail"]].min(axis=None)
        met = r_hat <= convergence.TARGET_R_HAT and ess >= convergence.TARGET_ESS
        tone, headline = ("good", "The chains converged.") if met else ("fair", "The chains agree, but are short.")
        details = [
            f"Over the {'parameters' if gallery.posterior.scalars else 'levels'}, the greatest R-hat is {r_hat:.3f} "
            f"(the aim is at most {convergence.TARGET_R_HAT}), and the least effective sample size is {ess:,.0f} "
            f"(at least {convergence.TARGET_ESS})."
        ] * bool(number(r_hat))
    if not problems:
        return Verdict(tone, headline, details)
    more = [f"run.json lists {len(problems) - 10:,} more problems."] * (len(problems) > 10)
    return Verdict("bad", "This fit should not be trusted.", problems[:10] + more + details)


def method(posterior: Posterior) -> str:
    run, name = posterior.run, posterior.run.get("method", "mcmc")
    text = f"{len(posterior.fitted):,} rows, fitted by {METHODS.get(name, name)}"
    if "chains" in run:
        return (
            f"{text}: {_counted(run['chains'], 'chain')} of {run['draws']:,} draws, after {run['warmup']:,} of warm-up."
        )
    return (
        f"{text} at {_counted(run['design_points'], 'value')} of the hyperparameters."
        if "design_points" in run
        else f"{text}."
    )


def likelihood(posterior: Posterior) -> str:
    family = posterior.run.get("config", {}).get("family")
    if not family:
        return ""
    keys, name = family.get("counts", {}) | family, family["name"]
    given = [f"{key} {keys[key]}" for key in FAMILY_KEYS if keys.get(key, 1) != 1]
    link = f" Its link is the {keys['link']}." if "link" in keys else ""
    return (
        f"The response {next(iter(posterior.observed))} {FAMILIES.get(name, f'has the family {name}')}"
        f"{', with ' if given else ''}{' and '.join(given)}.{link} The linear predictor adds up these parts."
    )


def parts(gallery: Gallery) -> Table:
    """Of the linear predictor."""
    posterior, given = gallery.posterior, gallery.posterior.run.get("config", {})
    effects = posterior.predictor.recipe["names"] if posterior.predictor else []
    rows = [["fixed effects", listing(effects, 12), f"{len(effects):,}"]] * bool(effects)
    for name, term in posterior.terms.items():
        keys = given.get("terms", {}).get(name) or given.get("family", {}).get(name)
        rows.append([name, _term(keys) if keys else "", " × ".join(f"{side:,}" for side in term.shape)])
    return _capped(Table(["part", "what it is", "levels"], rows, numbers=range(2, 3)), "run.json")


def _term(keys: Mapping[str, Any]) -> str:
    text = TERMS.get(keys["model"], keys["model"])
    if columns := keys.get("coords") or keys.get("index"):
        text += f", over {' and '.join(columns)}"
    if keys.get("lattice") or keys.get("coords"):
        text += f", on a {'lattice' if keys.get('lattice') else 'mesh'}"
    if graph := keys.get("graph"):
        text += f", with the neighbours in {PurePath(graph).name}"
    if keys.get("period"):
        text += f", with period {keys['period']:g}"
    if group := keys.get("group"):
        text += f"; a copy for each {group['index'][0]}, linked as {group['model']}"
    if keys.get("replicate"):
        text += f"; an independent copy for each {keys['replicate']}"
    if columns := [each for each in keys.get("weights", ()) if isinstance(each, str)]:
        text += f"; weighted by {' and '.join(columns)}"
    return text


def priors(gallery: Gallery) -> Table:
    """Parameters that have the same share a row."""
    rows = []
    for prior, named in groupby(gallery.posterior.run.get("priors", {}).items(), itemgetter(1)):
        names = [name for name, _ in named]
        curve = prior_of(gallery.backdrop, names[0]) if len(names) == 1 or "(mean" in prior else None
        ends = curve.quantile([0.025, 0.975]) if curve else ()
        rows.append([listing(names, 8), prior, " to ".join(number(float(f"{end:.3g}")) for end in ends)])
    return _capped(Table(["parameter", "prior", "its middle 95%"], rows, numbers=range(2, 3)), "run.json")


def estimates(gallery: Gallery) -> Table:
    names = list(gallery.posterior.scalars)
    shown = gallery.foremost(names, MOST_ROWS)
    found = gallery.summary.iloc[: len(names)].loc[shown]
    table = found.dropna(axis="columns", how="all")
    rows = [
        [clip(name, 120), *(number(value, STYLES.get(key, ".4g")) for key, value in zip(table, row, strict=True))]
        for name, row in zip(shown, table.to_numpy().tolist(), strict=True)
    ]
    poor = (found["r_hat"] > convergence.DOUBTFUL_R_HAT) | (found["ess_bulk"] < convergence.DOUBTFUL_ESS)
    note = f"{len(shown)} of {len(names):,} parameters are shown; summary.csv has them all." * (len(shown) < len(names))
    header = ["parameter", *(COLUMNS.get(key, key) for key in table)]
    return Table(header, rows, note, range(1, len(header)), frozenset(np.flatnonzero(poor).tolist()))


def statistics(check: Check) -> Table:
    if not (found := check.statistics):
        return Table([], [])
    columns = zip(found.names, found.observed, *found.replicated[[0, 2]], found.above, strict=True)
    rows = [[name, *map(number, values), f"{above:.1%}"] for name, *values, above in columns]
    header = ["statistic", "data", "replicates, 2.5%", "97.5%", "replicates above the data"]
    return Table(header, rows, "", range(1, 5), frozenset(np.flatnonzero(standing_out(found)).tolist()))


def misfit(check: Check) -> Verdict | None:
    if not check.statistics:
        return None
    found = [f"the {check.statistics.names[k]}" for k in np.flatnonzero(standing_out(check.statistics))]
    for comparison, parts in ((check.periods, "periods"), (check.groups, "groups")):
        if comparison and (count := standing_out(comparison).sum()):
            found.append(f"the {check.measure} in {count} of the {len(comparison.names)} {parts}")
    if found:
        return Verdict(
            "fair", "The data differ from the model's replicates.", [f"What stands out: {'; '.join(found)}."]
        )
    return Verdict("good", "The data resemble the model's replicates.", [])


def criteria(run: Mapping[str, Any]) -> Table:
    found = run.get("criteria", {})
    rows = [
        [name, text, meaning]
        for key, (name, meaning) in CRITERIA.items()
        if (text := number(found.get(key), ",.0f" if key == "unreliable_rows" else ",.1f"))
    ]
    note = "These mean little alone: gm.compare sets fits of the same data side by side."
    return Table(["criterion", "value", "meaning"], rows, note, range(1, 2))


def provenance(run: Mapping[str, Any]) -> str:
    parts = [f"{name} {version}" for name, version in run.get("versions", {}).items()]
    parts += [_counted(run[key], key[:-1]) for key in ("ranks", "threads") if key in run]
    return " · ".join(parts + [f"seed {run.get('seed')}"] * ("seed" in run))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _capped(table: Table, elsewhere: str) -> Table:
    if len(table.rows) <= MOST_ROWS:
        return table
    note = f"{MOST_ROWS} of {len(table.rows):,} rows are shown; {elsewhere} has them all."
    return table._replace(rows=table.rows[:MOST_ROWS], note=note)
