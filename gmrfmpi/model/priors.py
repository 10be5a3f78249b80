"""Priors as users write them."""

import math
import numbers
from dataclasses import dataclass
from typing import Annotated, Any, cast

from pydantic import PlainSerializer, PlainValidator

from gmrfmpi.inputs.messages import clip, suggest
from gmrfmpi.inputs.spellings import Schema, either, mapping, spelt

ARGUMENTS = {
    "normal": ("mean", "sd"),
    "exponential": ("rate",),
    "halfnormal": ("sd",),
    "lognormal": ("mean", "sd"),
    "logitnormal": ("mean", "sd"),
    "beta": ("a", "b"),
    "gamma": ("shape", "rate"),
    "gamma_precision": ("shape", "rate"),
    "pc_rate": ("rate",),
}
TAIL_STATEMENTS = ("pc", "pc_cor1", "pc_truncated")


@dataclass(frozen=True)
class Prior:
    kind: str
    numbers: tuple[float, ...] = ()  # for a tail statement: a threshold, and the probability of lying above it

    def written(self) -> Any:
        if self.kind in TAIL_STATEMENTS:
            return {self.kind: {"above": self.numbers[0], "probability": self.numbers[1]}}
        return (
            {self.kind: self.numbers[0] if len(self.numbers) == 1 else list(self.numbers)}
            if self.numbers
            else self.kind
        )

    def __str__(self) -> str:
        if self.kind in TAIL_STATEMENTS:
            threshold, above = self.numbers
            name, side = self.kind.replace("pc", "PC").replace("_", " "), "above" if above <= 0.5 else "below"
            return f"{name} with P({side} {threshold:.4g}) = {min(above, 1 - above):.4g}"
        if self.kind == "pc_rate":
            return f"PC with rate {self.numbers[0]:.4g}"
        named = ", ".join(
            f"{name} {number:.4g}" for name, number in zip(ARGUMENTS.get(self.kind, ()), self.numbers, strict=True)
        )
        return f"{self.kind}({named})" if named else self.kind


def _number(value: Any, name: str, low: float = 0.0, high: float = math.inf) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not abs(cast(float, value)) <= 1e100  # before `float`, which overflows on a long enough integer
        or not low < float(value) < high
    ):
        unbounded = {0: "a positive number", -math.inf: "a number"}.get(low, f"a number above {low:g}")
        bounds = f"a number between {low:g} and {high:g}" if high < math.inf else unbounded
        raise ValueError(f"{name} should be {bounds}, not {clip(repr(value))}")
    return float(value)


def _parse(written: Any, kinds: tuple[str, ...], support: tuple[float, float]) -> Prior:
    if written == "flat":
        written = {"flat": ()}
    if not isinstance(written, dict) or len(written) != 1:
        raise ValueError(
            f"{clip(repr(written))} is not a prior such as {{normal: [0, 1]}}. The choices are: {', '.join(kinds)}"
        )
    ((kind, given),) = written.items()
    if kind not in kinds:
        raise ValueError(f"{clip(kind)} is not a prior for this parameter. {suggest(kind, kinds, 'choices')}")
    if kind in TAIL_STATEMENTS:
        if not isinstance(given, dict) or set(given) not in ({"above", "probability"}, {"below", "probability"}):
            raise ValueError(f"write a PC prior as {{{kind}: {{above: 1, probability: 0.01}}}}, or with `below`")
        side, chance = "above" if "above" in given else "below", _number(given["probability"], "the probability", 0, 1)
        return Prior(kind, (_number(given[side], f"`{side}`", *support), chance if side == "above" else 1 - chance))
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


def _numbers(low: float, high: float = math.inf) -> Schema:
    ends = {"exclusiveMinimum": low, "exclusiveMaximum": high}
    return {"type": "number", **{name: end for name, end in ends.items() if math.isfinite(end)}}


def _argument_schema(kind: str, support: tuple[float, float]) -> Schema:
    """What `_parse` takes after the prior's name."""
    if kind in TAIL_STATEMENTS:
        keys = {"above": _numbers(*support), "below": _numbers(*support), "probability": _numbers(0, 1)}
        words = "A penalised-complexity prior, with this `probability` of lying `above` or `below` a value"
        return mapping(keys, 2) | {"required": ["probability"], "description": words}
    names = ARGUMENTS.get(kind, ())
    each = [_numbers(-math.inf if name == "mean" else 0) for name in names]
    full = {"type": "array", "minItems": len(each), "maxItems": len(each)} | ({"items": each} if each else {})
    return (either(each[0], full) if len(each) == 1 else full) | {"description": f"[{', '.join(names)}]"}


def _accepting(*kinds: str, support: tuple[float, float] = (0, math.inf), fixable: bool = True) -> PlainValidator:
    def schema(_: Schema) -> Schema:
        prior = mapping({kind: _argument_schema(kind, support) for kind in kinds}, 1)
        forms = [_numbers(*support)] * fixable + [prior] + [{"const": "flat"}] * ("flat" in kinds)
        return either(*forms, {"type": "null"}) | {"title": "number or prior" if fixable else "prior"}

    @spelt(schema)
    def parse(written: Any) -> float | Prior | None:
        if written is None or isinstance(written, Prior):
            return written
        if fixable and isinstance(written, numbers.Real):
            return _number(written, "a fixed value", *support)
        return _parse(written, kinds, support)

    return PlainValidator(parse)


_POSITIVE = ("exponential", "halfnormal", "lognormal", "gamma", "normal")
_BOUNDED = ("beta", "flat", "logitnormal")
_WRITTEN = PlainSerializer(lambda value: value.written() if isinstance(value, Prior) else value)

# A number fixes a parameter, and None asks for its default prior.
Setting = float | Prior | None
Sd = Annotated[Setting, _accepting("pc", *_POSITIVE, "gamma_precision", "flat"), _WRITTEN]
Range = Annotated[Setting, _accepting("pc", *_POSITIVE), _WRITTEN]
Positive = Annotated[Setting, _accepting(*_POSITIVE), _WRITTEN]
Shape = Annotated[Setting, _accepting("pc", "pc_rate", *_POSITIVE), _WRITTEN]
Freedom = Annotated[Setting, _accepting("pc", "pc_rate", *_POSITIVE, support=(2, math.inf)), _WRITTEN]
Share = Annotated[Setting, _accepting(*_BOUNDED, support=(0, 1)), _WRITTEN]
Mix = Annotated[Setting, _accepting("pc", "pc_truncated", *_BOUNDED, support=(0, 1)), _WRITTEN]
Correlation = Annotated[Setting, _accepting("pc", "pc_cor1", *_BOUNDED, support=(-1, 1)), _WRITTEN]
Coefficient = Annotated[Prior | None, _accepting("normal", "flat", fixable=False), _WRITTEN]
