"""The page and the notebook view. Users' text is only ever a value in a template, so it is escaped."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gmrfmpi.inputs.messages import clip
from gmrfmpi.results.attempts import attempt
from gmrfmpi.results.figures.chart import Band, Dots
from gmrfmpi.results.figures.gallery import Gallery, Key
from gmrfmpi.results.report import drawing, words

MOST_TERMS, NOTEBOOK_TERMS, MOST_NOTES = 12, 4, 30


def report(gallery: Gallery, failures: list[str]) -> str:
    """A figure that cannot be drawn is named in the page, and added to `failures`."""
    run, check = gallery.posterior.run, gallery.backdrop.check
    whole = {key[1]: _figures(gallery, [key], failures) for key in gallery.charts if key[0] is None}
    return (
        _environment()
        .get_template("report.html")
        .render(
            **_overview(gallery, MOST_TERMS, failures),
            likelihood=words.likelihood(gallery.posterior),
            parts=words.parts(gallery),
            priors=words.priors(gallery),
            notes=[clip(note, 600) for note in run.get("notes", [])[:MOST_NOTES]],
            figures=whole,
            check=check,
            misfit=words.misfit(check),
            statistics=words.statistics(check),
            criteria=words.criteria(run),
            provenance=words.provenance(run),
        )
    )


def notebook_view(gallery: Gallery) -> str:
    return _environment().get_template("notebook.html").render(_overview(gallery, NOTEBOOK_TERMS, []))


def _overview(gallery: Gallery, most_terms: int, failures: list[str]) -> dict[str, Any]:
    posterior, names = gallery.posterior, list(gallery.posterior.terms)
    terms = _figures(gallery, (key for key in gallery.charts if key[0] in names[:most_terms]), failures)
    return {
        "formula": clip(posterior.run.get("config", {}).get("formula", "A fit"), 300),
        "method": words.method(posterior),
        "verdict": words.verdict(gallery),
        "estimates": words.estimates(gallery),
        "terms": terms,
        "more_terms": max(len(names) - most_terms, 0),
        "failures": gallery.backdrop.failures + failures,
    }


def _figures(gallery: Gallery, keys: Iterable[Key], failures: list[str]) -> list[str]:
    def figure(key: Key) -> str:
        parts: Any = _environment().get_template("parts.html").module
        chart, shared = gallery.charts[key](), drawing.Drawing()
        return parts.figure(chart, [shared.marks(panel) for panel in chart.panels], shared)

    named = ((f"The {key[1]} figure{f' of {clip(key[0])}' if key[0] else ''}", key) for key in keys)
    return list(filter(None, (attempt(what, partial(figure, key), failures) for what, key in named)))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each is compiled to be used once
    )
    environment.globals.update(ticks=drawing.ticks, SIDE=drawing.SIDE, MOST_PIXELS=drawing.MOST_PIXELS)
    environment.globals["style"] = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    environment.filters["key"] = lambda mark: {Band: "band", Dots: "dot"}.get(type(mark), "line")
    return environment
