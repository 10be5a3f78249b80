import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.backend_bases import MouseEvent
from matplotlib.text import Text
from scipy import stats

import gmrfmpi as gm
from gmrfmpi.results.figures.parameters import density, prior_of, rank_shares
from gmrfmpi.results.marginals import from_draws
from tests.reported import HOSTILE, MATHS, SCRIPT, TEMPLATE, hostile_fit, quick_fit, squares
from tests.support import slow

EXACT = {"name": "gaussian", "sd": 0.01}


def panels(figure):
    return [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]


def shown_at(axes, x, y):
    """The value that a map has at a place."""
    if axes.images:
        event = MouseEvent("motion_notify_event", axes.figure.canvas, *axes.transData.transform((x, y)))
        return axes.images[0].get_cursor_data(event)
    areas = axes.collections[0]
    (value,) = (v for v, path in zip(areas.get_array(), areas.get_paths(), strict=True) if path.contains_point((x, y)))
    return value


@pytest.mark.parametrize("source", ["graph", slow("graph's file"), slow("data"), "data's file", "another term"])
def test_each_polygon_shows_its_own_effect(source, tmp_path):
    areas, path = squares(4, 3), tmp_path / "areas.geojson"
    path.write_text(areas.to_json())
    data, terms = pd.DataFrame(areas[["area", "truth"]]).iloc[::-1], {"area": {"model": "iid", "sd": 10}}
    if source.startswith("graph"):
        terms["area"] |= {"model": "besag", "graph": path if "file" in source else areas}
    elif source == "another term":
        terms["other"] = {"model": "besag", "index": "area", "graph": areas, "sd": 1e-3}
    else:
        data = path if "file" in source else areas
    quick_fit("truth ~ 0", data, EXACT, terms=terms, output=tmp_path / "out")
    mean, _, exceedance = panels(gm.load(tmp_path / "out").plot("area"))
    for place, truth in zip(shapely.get_coordinates(areas.centroid), areas["truth"], strict=True):
        assert shown_at(mean, *place) == pytest.approx(truth, abs=0.01)
        assert shown_at(exceedance, *place) == pytest.approx(float(truth > 0), abs=0.01)


def test_space_and_time_together_are_maps_of_some_times_or_curves_of_some_areas():
    areas = squares(4, 2)
    data = pd.concat([areas.assign(year=2000 + k, y=areas["truth"] * k) for k in range(7)])
    terms = {
        "both": {"model": "iid", "index": "area", "sd": 30, "group": {"model": "ar1", "index": "year", "rho": 0.1}}
    }
    fit = quick_fit("y ~ 0", data, EXACT, terms=terms | {"year": {"model": "iid", "sd": 1e-3}})
    assert not fit.backdrop.outlines.keys() - {"both"}  # a year has no polygon of its own
    means = panels(fit.plot("both"))[::3]
    assert [each.get_title() for each in means] == [f"year {year}: mean" for year in (2000, 2002, 2004, 2006)]
    assert [shown_at(each, 1003.5, 1001.5) for each in means] == pytest.approx([0, 6, 12, 18], abs=0.01)

    curves = panels(quick_fit("y ~ 0", pd.DataFrame(data.drop(columns="geometry")), EXACT, terms=terms).plot())[3:]
    assert len(curves) == 6
    for axes in curves:
        (truth,) = areas["truth"][areas["area"] == axes.get_title().removeprefix("area ")]
        np.testing.assert_allclose(
            axes.lines[-1].get_xydata().T, [2000 + np.arange(7), truth * np.arange(7)], atol=0.01
        )


def test_a_mesh_is_mapped_where_the_data_are():
    x, y = np.random.default_rng(0).random((2, 150)) * [[20], [10]]
    terms = {"field": {"model": "matern", "coords": ["x", "y"], "range": 30, "sd": 10}}
    mean = panels(quick_fit("z ~ 0", {"x": x, "y": y, "z": x - 2 * y}, EXACT, terms=terms).plot())[0]
    assert [shown_at(mean, *place) for place in ((15, 2), (4, 8))] == pytest.approx([11, -12], abs=0.3)
    assert mean.get_xlim() == pytest.approx((-1.6, 21.6), abs=0.3)


def test_a_curve_has_the_summarys_band_and_its_dates():
    days = pd.date_range("2020-01-01", periods=40).strftime("%Y-%m-%d")
    fit = quick_fit("y ~ 1", {"day": days, "y": np.sin(np.arange(40))}, terms={"day": {"model": "rw1"}})
    (axes,), rows = fit.plot("day").axes, fit.summary().loc[[f"day[{day}]" for day in days]]
    np.testing.assert_allclose(axes.lines[-1].get_ydata(), rows["mean"], atol=1e-3)
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {*rows["q025"], *rows["q975"]}
    assert [label.get_text() for label in axes.get_xticklabels()] == days[5::10].tolist()


def test_priors_are_those_that_were_asked_for():
    rng = np.random.default_rng(0)
    data = {"y": rng.poisson(3, 60), "x": rng.normal(50, 2, 60), "z": rng.random(60), "g": np.arange(60) % 10}
    wishart = {"model": "iid2d", "index": "g", "weights": [1, "z"], "wishart": {"df": 5, "scale": [2, 0.5]}}
    terms = {"g": {"model": "iid", "sd": {"pc": {"above": 2, "probability": 0.1}}}, "w": wishart}
    priors, inference = {"intercept": "flat", "by_name": {"z": {"normal": [1, 3]}}}, {"method": "vi", "check": False}
    backdrop = quick_fit("y ~ x + z", data, "poisson", inference, terms=terms, priors=priors).backdrop
    grid = np.linspace(0.1, 3, 9)
    np.testing.assert_allclose(prior_of(backdrop, "g_sd").pdf(grid), stats.expon(0, 2 / np.log(10)).pdf(grid), 0.01)
    np.testing.assert_allclose(prior_of(backdrop, "z").pdf(grid), stats.norm(1, 3).pdf(grid), 0.01)
    assert prior_of(backdrop, "x").sd == pytest.approx(5 / data["x"].std(), 0.01)
    assert prior_of(backdrop, "Intercept") is None
    covariances, shares = stats.invwishart(5, np.diag([2, 0.5])).rvs(20_000, rng), [0.1, 0.5, 0.9]
    sds = np.sqrt(covariances[:, [0, 1], [0, 1]]).T
    for name, draws in {"w_sd1": sds[0], "w_sd2": sds[1], "w_rho12": covariances[:, 0, 1] / sds.prod(axis=0)}.items():
        np.testing.assert_allclose(prior_of(backdrop, name).cdf(np.quantile(draws, shares)), shares, atol=0.05)


def test_a_density_has_no_spike_where_a_chain_stood_still():
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    draws[0, :40] = -2.5
    curve = density(from_draws("x", draws), None).marks[1]
    assert abs(curve.y - stats.norm.pdf(curve.x)).max() < 0.05


def test_ranks_show_a_chain_that_is_apart():
    draws = np.random.default_rng(0).normal(size=(4, 500)) + np.array([[0], [0], [0], [1]])
    expected = [
        np.bincount((chain - 1).astype(int) // 100, minlength=20) / 25 for chain in stats.rankdata(draws).reshape(4, -1)
    ]
    np.testing.assert_allclose(rank_shares(draws), expected)
    assert rank_shares(draws)[3, -1] > 2


def test_every_figure_draws_the_users_text_as_it_is():
    figures, texts = hostile_fit().plots(), set()
    assert {kind for _, kind in figures} == {"map", "effect", "density", "trace", "rank", "check", "time"}
    for figure in figures.values():
        figure.set_layout_engine("none")  # which would draw it twice more
        figure.draw_without_rendering()
        texts |= {text.get_text() for text in figure.findobj(Text)}
    assert {MATHS, TEMPLATE, "=1+1", HOSTILE[-1]} <= texts


def test_any_row_of_the_summary_has_its_own_figures():
    fit, name = hostile_fit(), f"{SCRIPT}[{MATHS}]"
    term = fit.posterior.terms[SCRIPT]
    chains = [line.get_ydata() for line in fit.plot(name, "trace").axes[0].lines]
    np.testing.assert_array_equal(chains, term.tracked_draws[..., term.ids.tolist().index(MATHS)])
    with pytest.raises(gm.InputError, match="It has: density, trace, rank"):
        fit.plot(name, "map")
    with pytest.raises(gm.InputError, match="Did you mean trace"):
        fit.plot(kind="traces")
