"""A rank's part of a model, ready for inference: Q(θ), A and the likelihood on its layout."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.model.assembly import free_parameters
from gmrfmpi.model.blocks import Varying
from gmrfmpi.model.determinants import on_team
from gmrfmpi.model.distribution import Share
from gmrfmpi.model.families.base import Family
from gmrfmpi.model.families.blurred import Blurred
from gmrfmpi.model.moving import Moving
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.reading import Reading
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.matrices import pattern_of, slots_in
from gmrfmpi.solver.products import Rows, weighted_gram

T = TypeVar("T")

SMALL_SD = -1.5  # as a quantile of its prior


class Hyperparameters(NamedTuple):
    u: Floats  # the free ones, on the scale on which they are sampled
    free: list[float]  # and on their own
    by_owner: list[dict[str, Any]]  # fixed ones too: each block's, then the family's

    @property
    def family(self) -> dict[str, float]:
        return self.by_owner[-1]


class LocalModel:
    """`A` and `rows` cover only the rows that have an observation. Construction is collective.

    `reader` has this rank's levels, and then all its rows. If `rows_move` with θ, these are right only in `at(θ)`.
    """

    def __init__(self, team: Team, share: Share) -> None:
        self.team, self.family, self.pull, self.start = team, share.family, share.pull, share.start
        self.observed = share.level_numbers.size + np.flatnonzero(share.rows.size > 0)  # in the reader
        self.rows, self.rows_move = share.rows.take(share.rows.size > 0), share.rows_move
        self.leftover: Floats | float = 0.0  # the variance of each of the reader's rows that the nodes leave
        reader = sp.vstack([share.readout, share.A], format="csr")
        self._read(Reading.of(reader, self.observed))
        pattern = sp.tril(pattern_of(reader).T @ pattern_of(reader)) + sp.diags_array(share.part.owned, dtype=bool)
        pattern = sp.csc_array(sum(map(pattern_of, share.pieces), pattern)).sorted_indices()
        self.layout, self._conditions = Layout(team, share.part, pattern), share.conditions
        slots = [slots_in(pattern, piece) for piece in share.pieces]
        starts = np.cumsum([0, *map(len, slots)])
        self._pieces = Rows(
            starts, np.concatenate(slots).astype(np.uint32), np.concatenate([piece.data for piece in share.pieces])
        )
        self._laws, self._logdets = share.laws, [on_team(team, each) for each in share.determinants]
        self._settings = [{key: each.setting for key, each in own.items()} for _, own in share.parameters]
        self._places = [(owner, key) for _, owner, key, _ in free_parameters(share.parameters)]
        self.free = _for_sampling(free_parameters(share.parameters))
        typical = {key: each.typical for key, each in share.parameters[-1][1].items()}
        reshaped = bool(free_parameters(share.parameters[-1:])) and self.family.site_scale(typical) is None
        self.sites_follow = reshaped or self.rows_move
        (starts, firsts), nodes = share.layout_of_blocks, share.part.nodes
        self._moving = [
            Moving.of(
                k,
                law,
                np.where(nodes < starts[k + 1], nodes - starts[k], -1),
                share.pieces[firsts[k]],
                pattern,
                self.reading.rows,
            )
            for k, law in enumerate(share.laws)
            if isinstance(law, Varying)
        ]
        self._last = dict[str, Any]()
        self._at_rest: Any = (
            (self.family, self.reading.rows.values, self.reading.numbered(self.observed)) if self.rows_move else ()
        )

    def _read(self, reading: Reading) -> None:
        self.reading, self.reader, self.A = reading, reading.reader, reading.A

    def _remembered(self, kind: str, key: object, work: Callable[[], T]) -> T:
        if self._last.get(kind, (None,))[0] != key:
            self._last[kind] = key, work()
        return self._last[kind][1]

    def at(self, theta: Hyperparameters) -> "LocalModel":
        """Collective."""

        def moved() -> LocalModel:
            view, (family, coded, numbered) = copy(self), self._at_rest
            values, view.leftover = coded.copy(), (leftover := np.zeros(self.reader.shape[0]))
            for each in self._moving:
                each.fill(theta.by_owner[each.owner], values, leftover)
            view._read(numbered.filled(values))
            largest = max(self.team.everyone(leftover[self.observed].max(initial=0.0)))
            view.family = cast(Family, Blurred(family, leftover[self.observed], largest))
            return view

        if not self.rows_move:
            return self
        return self._remembered("rows", [theta.by_owner[each.owner] for each in self._moving], moved)

    def fixed_at(self, u: Floats) -> "LocalModel":
        """With no free hyperparameters."""
        fixed = copy(self)
        fixed._settings, fixed._places, fixed.free, fixed._last = self._drawn(u), [], {}, {}
        return fixed

    def new_gaussian(self) -> Gaussian:
        return Gaussian(self.layout, self._conditions)

    def _drawn(self, u: Floats) -> list[Any]:
        by_owner: list[Any] = [dict(own) for own in self._settings]
        for (owner, key), each, x in zip(self._places, self.free.values(), u.tolist(), strict=True):
            by_owner[owner][key] = np.float64(each.value(x))
        return by_owner

    def hyperparameters(self, u: Floats) -> Hyperparameters:
        by_owner = self._drawn(u)
        by_owner[:-1] = [law.joined(own) for law, own in zip(self._laws, by_owner, strict=False)]
        return Hyperparameters(u, [by_owner[owner][key] for owner, key in self._places], by_owner)

    def along(self, points: Floats2) -> Floats2:
        """(hyperparameter, point), for many values of u. Each prior's quantiles are interpolated."""
        by_owner: list[Any] = [dict(own) for own in self._settings]
        for (owner, key), each, u in zip(self._places, self.free.values(), points.T, strict=True):
            knots = np.linspace(u.min(), u.max(), 200)
            by_owner[owner][key] = np.interp(u, knots, [each.value(knot) for knot in knots.tolist()])
        for law, own in zip(self._laws, by_owner, strict=False):
            if law.joined(first := {key: np.ravel(each)[0] for key, each in own.items()}) != first:
                joined = [law.joined(dict(zip(own, point, strict=True))) for point in np.broadcast(*own.values())]
                own.update({key: np.array([point[key] for point in joined]) for key in own})
        return np.array([by_owner[owner][key] for owner, key in self._places])

    def site_scale(self, theta: Hyperparameters) -> float:
        scale = self.family.site_scale(theta.family)
        return 1.0 if scale is None or self.rows_move else scale

    def describe(self, theta: Hyperparameters) -> str:
        return ", ".join(f"{name} = {value:.4g}" for name, value in zip(self.free, theta.free, strict=True))

    def log_prior(self, u: Floats) -> float:
        return sum(each.log_prior(x) for each, x in zip(self.free.values(), u.tolist(), strict=True))

    def prior(self, theta: Hyperparameters) -> tuple[float, Floats]:
        """Collective. N(θ), and this rank's values of Q(θ), which are kept while θ stays the same."""

        def worked_out() -> tuple[float, Floats]:
            blocks = list(zip(self._laws, self._logdets, theta.by_owner, strict=False))
            weights = [weight for law, _, own in blocks for weight in law.weights(**own)]
            values = self._pieces.combine(np.array(weights), self.layout.entry_rows.size)
            for each in self._moving:
                values[each.slots] = each.law.entries(*each.entries, **theta.by_owner[each.owner])
            return sum(law.log_normaliser(logdet, **own) for law, logdet, own in blocks), values

        return self._remembered("prior", theta.u.tobytes(), worked_out)

    def predictor(self, x: Floats) -> Floats:
        return self.A.times(x) + self.rows.offset

    def gram(self, weights: Floats) -> Floats:
        """This rank's values of AᵀWA."""
        layout, out = self.layout, np.empty(self.layout.entry_rows.size)
        A, At = self.reading.observed, self.reading.transposed
        weighted_gram(A, At, weights, layout.maps.column_at, layout.entry_rows, np.zeros(layout.size), out)
        return out


def _for_sampling(free: list[tuple[str, int, str, Parameter]]) -> dict[str, Parameter]:
    """An sd keeps its quantile scale where it is small, since its logarithm would have a long tail there."""
    ridged = {owner for _, owner, _, each in free if each.trades_with_sd} & {
        owner for _, owner, key, _ in free if key == "sd"
    }
    return {
        name: each.straightened(SMALL_SD if key == "sd" else -np.inf)
        if owner in ridged and (key == "sd" or each.trades_with_sd)
        else each
        for name, owner, key, each in free
    }
