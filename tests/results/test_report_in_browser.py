"""The report and the notebook view, in the Chromium that is on PATH."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import shapely
from PIL import Image

from gmrfmpi.results.report import drawing
from tests.reported import HOSTILE, MATHS, SCRIPT, TEMPLATE, hostile_fit, quick_fit, squares
from tests.support import slow

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SIZES = """plots => plots.map(plot => {
    const box = plot.getBoundingClientRect(), ink = plot.getBBox();
    return Math.min(box.width, box.height, ink.width, ink.height);
})"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE))
        launched.close()


@contextmanager
def opened(browser, path, width=1200):
    """The page must say nothing on the console, and ask for nothing but itself."""
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 900}), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert not complaints and [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    hostile_fit().save(folder := tmp_path_factory.mktemp("report"))
    view = hostile_fit()._repr_html_()
    (folder / "notebook.html").write_text(f"<meta charset=utf-8><p>beside it</p>{view}", encoding="utf-8")
    return folder


@pytest.mark.parametrize("width", [360, slow(1400)])
def test_every_figure_has_a_size_and_the_page_fits_the_window(browser, folder, width):
    with opened(browser, folder / "report.html", width) as page:
        assert page.locator("figure").count() == len(hostile_fit()._gallery().charts)
        assert min(page.eval_on_selector_all(".plot svg", SIZES)) > 20
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("link", name="Criteria").click()
        assert page.evaluate("document.querySelector(':target h2').textContent") == "Criteria"


@pytest.mark.parametrize("name", ["report.html", "notebook.html"])
def test_the_users_text_stays_text(browser, folder, name):
    with opened(browser, folder / name) as page:
        assert page.evaluate("window.hit") is None and not page.locator("script, img, b, figcaption i").count()
        assert page.locator("figcaption h3").all_text_contents().count(SCRIPT) == 1
        assert {hint.rpartition(":")[0] for hint in page.locator("use title").all_text_contents()} == set(HOSTILE)
        assert all(text in page.inner_text(".gmrf") for text in (MATHS, TEMPLATE, "=1+1", "`<b>y` ~"))
        assert name == "report.html" or page.locator(".gmrf.mathjax_ignore.tex2jax_ignore").count() == 1


@pytest.mark.parametrize("way", ["shapes", slow("pixels"), slow("lattice")])
def test_a_map_has_north_at_the_top_and_its_holes(browser, tmp_path, monkeypatch, way):
    """Only the north-east square is above 0. The south-west one has a hole."""
    monkeypatch.setattr(drawing, "MOST_AREAS", 100 * (way == "shapes"))
    areas = squares(2, 2)
    areas["y"] = np.where(areas["truth"] == areas["truth"].max(), 1.0, -1.0)
    areas["geometry"] = areas.difference(shapely.box(1000.3, 1000.3, 1000.7, 1000.7))
    cells = {"lattice": [2, 2], "coords": ["geometry.x", "geometry.y"]} if way == "lattice" else {}
    terms = {"area": {"model": "iid", "sd": 1, **cells}}
    quick_fit("y ~ 0", areas, {"name": "gaussian", "sd": 0.01}, terms=terms, output=tmp_path)
    with opened(browser, tmp_path / "report.html") as page:
        picture = page.locator(".panel:has(h4:text-is('posterior mean')) .plot").screenshot()
    pixels = np.array(Image.open(io.BytesIO(picture)).convert("RGB").resize((4 * 5, 4 * 5), Image.NEAREST), int)
    redness = pixels[5::10, 5::10, 0] - pixels[5::10, 5::10, 2]
    assert np.sign(redness).tolist() == [[-1, 1], [-(way == "lattice"), -1]]
