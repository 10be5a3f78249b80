"""Which figures a fit has, by kind and name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip, listing, suggest
from gmrfmpi.model.axes import Labelled, Line
from gmrfmpi.results.backdrop import Backdrop
from gmrfmpi.results.figures import checks, parameters
from gmrfmpi.results.figures.chart import Chart, Panel
from gmrfmpi.results.figures.colours import CHAINS
from gmrfmpi.results.figures.curves import effect_curves
from gmrfmpi.results.figures.effects import Intervals, effect_of
from gmrfmpi.results.figures.levels import effect_levels
from gmrfmpi.results.figures.maps import effect_maps, response_map
from gmrfmpi.results.posterior import Posterior
from gmrfmpi.results.tables import marginal

KINDS = ("map", "effect", "density", "trace", "rank", "check", "time")
MOST_PANELS = 12

Key = tuple[str | None, str]  # the name of a term or None, and a kind


@dataclass(frozen=True)
class Gallery:
    posterior: Posterior
    summary: pd.DataFrame
    backdrop: Backdrop

    @cached_property
    def charts(self) -> dict[Key, Callable[[], Chart]]:
        """The report's figures, each made when it is called for."""
        posterior, check = self.posterior, self.backdrop.check
        found: dict[Key, Callable[[], Chart]] = {}
        for name, term in posterior.terms.items():
            if term.surface:
                found[name, "map"] = partial(response_map, name, term.shape, term.surface)
            found[name, "effect"] = partial(self._effect, name)
        if varying := self._varying():
            found |= {(None, kind): partial(self._panels, kind, varying) for kind in self._kinds_of_quantities}
        if check.groups or check.frequencies or check.periods:
            found[None, "check"] = partial(checks.predictive, check, next(iter(posterior.observed)))
        if "total" in (seconds := posterior.run.get("seconds", {})):
            found[None, "time"] = partial(checks.time_spent, seconds, not posterior.curves)
        return found

    def chart(self, name: str | None, kind: str | None) -> Chart:
        """What is not given is the first that fits, with maps before all else."""
        if kind not in (None, *KINDS):
            raise InputError(f"kind: there is no figure called {clip(kind)}. {suggest(kind, KINDS, 'kinds')}")
        choices = self.charts
        if name is not None and name not in self.posterior.terms:
            if name not in self.summary.index:
                names = [*self.posterior.terms, *self.summary.index]
                raise InputError(f"The fit has no term or parameter {clip(name)}. {suggest(name, names, 'names')}")
            choices = {(name, each): partial(self._panels, each, [name]) for each in self._kinds_of_quantities}
        keys = sorted((key for key in choices if name in (None, key[0])), key=lambda key: KINDS.index(key[1]))
        for key in keys:
            if kind in (None, key[1]):
                return choices[key]()
        others = f"It has: {listing(list(dict.fromkeys(each for _, each in keys)), 7)}." if keys else ""
        why = self.backdrop.check.words if kind == "check" and name is None else others
        raise InputError(f"{'This fit' if name is None else clip(name)} has no {kind or 'such'} figure. {why}".strip())

    @cached_property
    def hyperparameters(self) -> list[str]:
        """None are known of a result that has no model.json."""
        predictor, names = self.posterior.predictor, list(self.posterior.scalars)
        return names[len(predictor.recipe["names"]) :] if predictor else []

    def foremost(self, names: list[str], most: int) -> list[str]:
        """At most so many, in their order: hyperparameters before others, and then those that mixed worst."""
        ess = self.summary["ess_bulk"].iloc[: len(self.posterior.scalars)].fillna(0).to_dict()
        chosen = set(sorted(names, key=lambda name: (name not in self.hyperparameters, ess.get(name, 0)))[:most])
        return [name for name in names if name in chosen]

    @property
    def _kinds_of_quantities(self) -> tuple[str, ...]:
        """An approximation's draws are independent, so they have no use for traces."""
        return ("density",) if self.posterior.curves else ("density", "trace", "rank")

    def _varying(self) -> list[str]:
        """The scalars that have a posterior to show; with none, a few levels."""
        scalars, spread = len(self.posterior.scalars), self.summary["sd"]
        for part, most in ((spread.iloc[:scalars], None), (spread.iloc[scalars:], 3)):
            if names := part.index[part > 0].tolist():
                return names[:most]
        return []

    def _effect(self, name: str) -> Chart:
        effect = effect_of(self.posterior, self.summary, self.backdrop, name)
        if isinstance(effect.way, Labelled):
            return effect_levels(effect)
        return effect_curves(effect) if isinstance(effect.way, Line | Intervals) else effect_maps(effect)

    def _panels(self, kind: str, names: list[str]) -> Chart:
        shown = self.foremost(names, MOST_PANELS)
        panels = [self._panel(kind, name) for name in shown]
        chains, length = next(iter(self.posterior.scalars.values()), np.empty((0, 0))).shape
        title, caption = {
            "density": (
                "Prior against posterior",
                "A posterior that follows its prior has learnt little from the data.",
            ),
            "trace": ("Traces", "Chains that have mixed lie on top of each other, without drift."),
            "rank": ("Rank plots", "Chains that have mixed each hold an even share of every range of ranks."),
        }[kind]
        if kind == "density":
            without = [name for name in shown if name in self.posterior.scalars and not self._prior(name)]
            known = self.backdrop.normals or self.backdrop.quantiles or self.backdrop.check.statistics
            caption += f" The prior is flat for {listing(without)}." if without and known else ""
        elif chains > len(CHAINS):
            caption += f" The first {len(CHAINS)} of {chains} chains are shown."
        if kind == "trace" and length > parameters.MOST_STEPS:
            caption += f" Each is thinned to {parameters.MOST_STEPS} of its {length:,} draws."
        if len(names) > len(shown):
            caption += f" {len(shown)} of the {len(names):,} parameters are shown; fit.plot(name) draws any other."
        return Chart(title, caption, panels, 2 if len(panels) == 4 else min(len(panels), 3))

    def _prior(self, name: str) -> parameters.Marginal | None:
        return parameters.prior_of(self.backdrop, name)

    def _panel(self, kind: str, name: str) -> Panel:
        row = self.summary.index.tolist().index(name)
        if kind == "density":
            return parameters.density(marginal(self.posterior, row, name), self._prior(name))
        return (parameters.trace if kind == "trace" else parameters.ranks)(name, self._draws(row))

    def _draws(self, row: int) -> Floats2:
        levels = (level for term in self.posterior.terms.values() for level in np.moveaxis(term.tracked_draws, 2, 0))
        return [*self.posterior.scalars.values(), *levels][row]
