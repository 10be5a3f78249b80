"""The coefficients of the formula, as one more block of the latent field.

By default they share the prior exp(−½ mean((Xβ − location)²) / (5 scale)²), with the mean taken over the
observed rows. It speaks only of the predictor, so no change of units, origin or contrasts alters it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpstrf

from gmrfmpi.arrays import Flags, Floats, Floats2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip, listing, suggest
from gmrfmpi.inputs.settings import Settings, option
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.formula import Design
from gmrfmpi.model.priors import Coefficient, Prior

DEFAULT_SD = 5.0  # in units of the predictor's scale
COLLINEAR = 1e-11  # the share of a column's sum of squares that the others must leave unexplained


class Priors(Settings):
    intercept: Coefficient = option(
        None,
        "the intercept's prior, `flat` or `{normal: [mean, sd]}`. The default is [free of units](priors.md#defaults)",
    )
    slopes: Coefficient = option(None, "the prior of every other fixed effect, in the same forms")
    by_name: dict[str, Coefficient] = option(dict, "priors of single effects, under their names in `summary.csv`")


class Constant(Law):
    def weights(self) -> Sequence[float]:
        return [1.0]

    def log_normaliser(self, logdet: Logdet) -> float:
        return 0.0


class FixedEffects(NamedTuple):
    """The nodes are coefficients of centred columns Z. The block's readout gives the user's own."""

    block: Block
    Z: Sparse
    pull: Floats  # the prior's precision times its mean
    average: Floats  # Z's mean over the observed rows
    start: Floats
    priors: dict[str, str]  # in words
    flat: Flags  # the effects with a flat prior
    vague: Flags  # and those with that or the default


def fixed_effects(design: Design, settings: Priors, observed: Flags, location: float, scale: float) -> FixedEffects:
    priors = _chosen(design, settings)
    Z, readout = _centred(design, observed)
    seen, count = Z[observed], len(priors)
    average, gram = np.asarray(seen.mean(axis=0)), (seen.T @ seen).toarray() / seen.shape[0]
    default = np.array([prior is None for prior in priors], bool)
    normal = np.array([prior.numbers if prior and prior.numbers else (0.0, np.inf) for prior in priors]).reshape(-1, 2)
    _require_identified(gram, np.flatnonzero(np.isinf(normal[:, 1])).tolist(), design.names)

    # A column with a prior of its own enters the default one only through its mean.
    precision = np.where(np.outer(default, default), gram, np.outer(average, average))
    pull = location * average
    if (design.intercept is not None and not default[design.intercept]) or not default.any():
        precision, pull = precision - np.outer(average, average), np.zeros(count)
    explicit = readout.T @ sp.diags_array(normal[:, 1] ** -2.0)
    block = Block(
        [sp.csr_array(precision / (DEFAULT_SD * scale) ** 2) + explicit @ readout], Constant(), readout=readout
    )
    start = np.where(np.arange(count) == design.intercept, location, 0.0)

    in_words = f"default, with the fixed part of the predictor {location:.4g} ± {DEFAULT_SD * scale:.4g}"
    described = {name: str(prior or in_words) for name, prior in zip(design.names, priors, strict=True)}
    pull, vague = pull / (DEFAULT_SD * scale) ** 2 + explicit @ normal[:, 0], np.isinf(normal[:, 1])
    return FixedEffects(block, Z, pull, average, start, described, vague & ~default, vague)


def _chosen(design: Design, settings: Priors) -> list[Prior | None]:
    for name in settings.by_name:
        if name not in design.names:
            raise InputError(
                f"priors.by_name: the formula has no effect {clip(name)}. {suggest(name, design.names, 'effects')}"
            )
    general = [settings.intercept if j == design.intercept else settings.slopes for j in range(len(design.names))]
    return [settings.by_name.get(name, prior) for name, prior in zip(design.names, general, strict=True)]


def _centred(design: Design, observed: Flags) -> tuple[Sparse, Sparse]:
    """Z and S with XS = Z. Only mostly nonzero columns can lie far from zero, so the others stay sparse."""
    X, count = design.X, design.X.shape[1]
    if design.intercept is None:
        return sp.csr_array(X), sp.eye_array(count, format="csr")
    means = np.asarray(X[observed].mean(axis=0)) * (np.diff(X.indptr) > 0.9 * X.shape[0])
    means[design.intercept] = 0.0
    shift = sp.csr_array(means[None, :])
    unit = sp.csr_array(np.arange(count)[:, None] == design.intercept, dtype=float)
    return sp.csr_array(X - X[:, [design.intercept]] @ shift), sp.csr_array(sp.eye_array(count) - unit @ shift)


def _require_identified(gram: Floats2, columns: list[int], names: list[str]) -> None:
    if not columns:
        return
    lengths = np.sqrt(gram.diagonal()[columns])
    cosines = gram[np.ix_(columns, columns)] / np.maximum(np.outer(lengths, lengths), 1e-300)
    _, order, rank, _ = dpstrf(cosines, tol=COLLINEAR)
    if rank < len(columns):
        kept, lost = order[:rank] - 1, order[rank] - 1
        mix = np.linalg.solve(cosines[np.ix_(kept, kept)], cosines[kept, lost])
        partners = [names[columns[j]] for j in sorted(kept[abs(mix) > 1e-6])]
        cause = f"is a combination of {listing(partners)}" if partners else "does not vary"
        raise InputError(
            f"formula: in the rows with a response, {names[columns[lost]]} {cause}, so the data cannot estimate it. "
            "Remove it, or give it a normal prior under priors.by_name."
        )
