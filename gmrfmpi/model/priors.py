"""Priors as users write them, and hyperparameters on their prior-quantile scale u = Φ⁻¹(prior CDF).

On that scale every proper prior is standard normal, so no posterior has a tail heavier than a normal's.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import PlainSerializer, PlainValidator
from scipy import special

from gmrfmpi.inputs.messages import clip, suggest

ARGUMENTS = {
    "normal": ("mean", "sd"),
    "exponential": ("rate",),
    "halfnormal": ("sd",),
    "lognormal": ("mean", "sd"),
    "beta": ("a", "b"),
    "gamma": ("shape", "rate"),
    "gamma_precision": ("shape", "rate"),
}
EDGE = 1e-15  # a share is kept this far from 0 and 1, where the model has reached its limit


@dataclass(frozen=True)
class Prior:
    kind: str
    numbers: tuple[float, ...] = ()  # for "pc": a threshold, and the probability of lying above it

    def written(self) -> Any:
        if self.kind == "pc":
            return {"pc": {"above": self.numbers[0], "probability": self.numbers[1]}}
        return (
            {self.kind: self.numbers[0] if len(self.numbers) == 1 else list(self.numbers)}
            if self.numbers
            else self.kind
        )

    def __str__(self) -> str:
        if self.kind == "pc":
            threshold, above = self.numbers
            return f"PC with P({'above' if above <= 0.5 else 'below'} {threshold:.4g}) = {min(above, 1 - above):.4g}"
        named = ", ".join(
            f"{name} {number:.4g}" for name, number in zip(ARGUMENTS.get(self.kind, ()), self.numbers, strict=True)
        )
        return f"{self.kind}({named})" if named else self.kind


def _number(value: Any, name: str, low: float = 0.0, high: float = math.inf) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not low < float(value) < high
        or abs(float(value)) > 1e100
    ):
        bounds = "a number between 0 and 1" if high == 1 else "a positive number" if low == 0 else "a number"
        raise ValueError(f"{name} should be {bounds}, not {clip(repr(value))}")
    return float(value)


def _parse(written: Any, kinds: tuple[str, ...]) -> Prior:
    if written == "flat":
        written = {"flat": ()}
    if not isinstance(written, dict) or len(written) != 1:
        raise ValueError(
            f"{clip(repr(written))} is not a prior such as {{normal: [0, 1]}}. The choices are: {', '.join(kinds)}"
        )
    ((kind, given),) = written.items()
    if kind not in kinds:
        raise ValueError(f"{clip(kind)} is not a prior for this parameter. {suggest(kind, kinds, 'choices')}")
    if kind == "pc":
        if not isinstance(given, dict) or set(given) not in ({"above", "probability"}, {"below", "probability"}):
            raise ValueError("write a PC prior as {pc: {above: 1, probability: 0.01}}, or with `below`")
        side, probability = (
            "above" if "above" in given else "below",
            _number(given["probability"], "the probability", 0, 1),
        )
        return Prior(kind, (_number(given[side], f"`{side}`"), probability if side == "above" else 1 - probability))
    names, given = ARGUMENTS.get(kind, ()), given if isinstance(given, list | tuple) else [given]
    if len(given) != len(names):
        raise ValueError(f"write this prior as {{{kind}: [{', '.join(names)}]}}" if names else "write just `flat`")
    pairs = zip(names, given, strict=True)
    return Prior(
        kind,
        tuple(
            _number(value, f"the {kind} prior's {name}", -math.inf if name == "mean" else 0) for name, value in pairs
        ),
    )


def _accepting(*kinds: str, fixed_below: float | None = math.inf) -> PlainValidator:
    def parse(written: Any) -> float | Prior | None:
        if written is None or isinstance(written, Prior):
            return written
        if fixed_below is not None and isinstance(written, numbers.Real):
            return _number(written, "a fixed value", 0, fixed_below)
        return _parse(written, kinds)

    return PlainValidator(parse)


_POSITIVE = ("exponential", "halfnormal", "lognormal", "gamma", "normal")
_WRITTEN = PlainSerializer(lambda value: value.written() if isinstance(value, Prior) else value)

# A number fixes a parameter, and None asks for its default prior.
Setting = float | Prior | None
Sd = Annotated[Setting, _accepting("pc", *_POSITIVE, "gamma_precision", "flat"), _WRITTEN]
Range = Annotated[Setting, _accepting("pc", *_POSITIVE), _WRITTEN]
Positive = Annotated[Setting, _accepting(*_POSITIVE), _WRITTEN]
Share = Annotated[Setting, _accepting("beta", "flat", fixed_below=1), _WRITTEN]
Coefficient = Annotated[Prior | None, _accepting("normal", "flat", fixed_below=None), _WRITTEN]


class Parameter(NamedTuple):
    """A term's or family's parameter, with a fixed value or a prior."""

    setting: float | Prior
    typical: float  # where the search for the posterior mode starts
    pc_power: float = 1.0  # a PC prior is exponential on this power of the parameter
    is_share: bool = False  # between 0 and 1; otherwise positive

    def value(self, u: float) -> float:
        """The prior's quantile at Φ(u). Each tail is computed from its own small probability."""
        assert isinstance(self.setting, Prior)
        match self.setting.kind, self.setting.numbers:
            case "exponential", (rate,):
                return -special.log_ndtr(-u) / rate
            case "pc", (threshold, above):
                side, tail = (u, above) if self.pc_power > 0 else (-u, 1 - above)
                return threshold * (special.log_ndtr(-side) / math.log(tail)) ** (1 / self.pc_power)
            case "halfnormal", (sd,):
                return sd * (
                    math.sqrt(2) * special.erfinv(special.ndtr(u))
                    if u < 0
                    else -special.ndtri_exp(special.log_ndtr(-u) - math.log(2))
                )
            case "normal", (mean, sd):  # cut off at zero
                return mean - sd * special.ndtri_exp(special.log_ndtr(-u) + special.log_ndtr(mean / sd))
            case "lognormal", (mean, sd):
                return np.exp(mean + sd * u)
            case "gamma", (shape, rate):
                return _gamma_quantile(shape, u) / rate
            case "gamma_precision", (shape, rate):
                return (_gamma_quantile(shape, -u) / rate) ** -0.5
            case "beta", (a, b):
                share = (
                    special.betaincinv(a, b, special.ndtr(u)) if u < 0 else special.betainccinv(a, b, special.ndtr(-u))
                )
                return min(max(share, EDGE), 1 - EDGE)
        return self.typical * np.exp(u)  # a flat prior has no quantiles, so u is a logarithm

    def log_prior(self, u: float) -> float:
        return u if self.setting == Prior("flat") else -u * u / 2

    @np.errstate(all="ignore")  # the search starts far out in both tails
    def coordinate(self, value: float) -> float:
        """The u of a value, or the nearest that floating point allows."""
        low, high = -1e4, 1e4
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if self.value(middle) < value else (low, middle)
        return low if math.isclose(self.value(low), value, rel_tol=1e-3) else min(max(low, -30.0), 30.0)

    def free(self, value: float) -> float:
        """The value on the whole line: its logarithm, or a share's logit."""
        return float(special.logit(value) if self.is_share else np.log(value))


def _gamma_quantile(shape: float, u: float) -> float:
    return special.gammaincinv(shape, special.ndtr(u)) if u < 0 else special.gammainccinv(shape, special.ndtr(-u))


def sd_parameter(setting: Setting, scale: float) -> Parameter:
    """By default exponential with mean `scale`: the PC prior with P(sd > 3 scale) = 0.05."""
    return Parameter(setting or Prior("exponential", (1 / scale,)), typical=scale / 2)


def share_parameter(setting: Setting) -> Parameter:
    if setting is None or setting == Prior("flat"):
        setting = Prior("beta", (1.0, 1.0))
    return Parameter(setting, typical=0.5, is_share=True)
