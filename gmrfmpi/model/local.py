"""A rank's part of a model, ready for inference: Q(θ), A and the likelihood on its layout."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.model.assembly import free_parameters
from gmrfmpi.model.determinants import on_team
from gmrfmpi.model.distribution import Share
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.matrices import pattern_of, slots_in
from gmrfmpi.solver.products import Rows, weighted_gram

SMALL_SD = -1.5  # as a quantile of its prior


class Hyperparameters(NamedTuple):
    u: Floats  # the free ones, on the scale on which they are sampled
    free: list[float]  # and on their own
    by_owner: list[dict[str, float]]  # fixed ones too: each block's, then the family's

    @property
    def family(self) -> dict[str, float]:
        return self.by_owner[-1]


class LocalModel:
    """`A` and `rows` cover only the rows that have an observation. Construction is collective."""

    def __init__(self, team: Team, share: Share) -> None:
        self.team, self.family, self.pull, self.start = team, share.family, share.pull, share.start
        observed = share.rows.size > 0
        A, self.rows = share.A[observed], share.rows.take(observed)
        self.A, self.At = Rows.of(A), Rows.of(A.T)
        pattern = sp.tril(pattern_of(A).T @ pattern_of(A)) + sp.diags_array(share.part.owned, dtype=bool)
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
        self.sites_follow = bool(free_parameters(share.parameters[-1:])) and self.family.site_scale(typical) is None

    def new_gaussian(self) -> Gaussian:
        return Gaussian(self.layout, self._conditions)

    def hyperparameters(self, u: Floats) -> Hyperparameters:
        free: list[float] = [np.float64(each.value(x)) for each, x in zip(self.free.values(), u.tolist(), strict=True)]
        by_owner: list[Any] = [dict(own) for own in self._settings]
        for (owner, key), value in zip(self._places, free, strict=True):
            by_owner[owner][key] = value
        by_owner[:-1] = [law.joined(own) for law, own in zip(self._laws, by_owner, strict=False)]
        return Hyperparameters(u, [by_owner[owner][key] for owner, key in self._places], by_owner)

    def site_scale(self, theta: Hyperparameters) -> float:
        scale = self.family.site_scale(theta.family)
        return 1.0 if scale is None else scale

    def describe(self, theta: Hyperparameters) -> str:
        return ", ".join(f"{name} = {value:.4g}" for name, value in zip(self.free, theta.free, strict=True))

    def log_prior(self, u: Floats) -> float:
        return sum(each.log_prior(x) for each, x in zip(self.free.values(), u.tolist(), strict=True))

    def log_normaliser(self, theta: Hyperparameters) -> float:
        """Collective."""
        laws = zip(self._laws, self._logdets, theta.by_owner, strict=False)
        return sum(law.log_normaliser(logdet, **own) for law, logdet, own in laws)

    def precision(self, theta: Hyperparameters) -> Floats:
        """This rank's values of Q(θ)."""
        weights = [
            weight for law, own in zip(self._laws, theta.by_owner, strict=False) for weight in law.weights(**own)
        ]
        return self._pieces.combine(np.array(weights), self.layout.entry_rows.size)

    def predictor(self, x: Floats) -> Floats:
        return self.A.times(x) + self.rows.offset

    def gram(self, weights: Floats) -> Floats:
        """This rank's values of AᵀWA."""
        layout, out = self.layout, np.empty(self.layout.entry_rows.size)
        weighted_gram(self.A, self.At, weights, layout.maps.column_at, layout.entry_rows, np.zeros(layout.size), out)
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
