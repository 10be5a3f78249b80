"""Every example in the README, the manual and --help works, and every link leads somewhere."""

import re
import shutil
import textwrap
from functools import cache
from pathlib import Path
from typing import Annotated, get_args

import pytest
from jsonschema import Draft7Validator

from gmrfmpi.cli.arguments import LESSON
from gmrfmpi.model.terms import AnyTerm
from gmrfmpi.run.config import FitSettings, read_config
from gmrfmpi.run.schema import config_schema
from gmrfmpi.solver.forecast import Machine
from tests import dense_terms
from tests.manual import FENCED, PAGES, examples, follow, furnish, is_whole, sample
from tests.model import test_terms
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("error::gmrfmpi.errors.UntrustedFitWarning")

EDITOR = Draft7Validator(config_schema())
AROUND = {"data": "any.csv", "formula": "y ~ 1", "family": "poisson"}  # what completes a fragment
ONE_TRIAL = cache(Machine.measured)  # serves every dry run
APART = ("adding-a-term", "petsc")  # followed below, and in tests/petsc


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pytest.fixture(autouse=True)
def in_a_reader_s_folder(tmp_path, monkeypatch):
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gmrfmpi.cli.main.limit_threads", lambda: None)
    monkeypatch.setattr(Machine, "measured", ONE_TRIAL)


@pytest.fixture(scope="module")
def produce(tmp_path_factory):
    """Copies in the result of one of configs/, which is fitted once for all pages."""

    @cache
    def fitted(name):
        sample(ROOT / f"configs/{name}.yaml", "--output", folder := tmp_path_factory.mktemp(name))
        return folder

    return lambda name: shutil.copytree(fitted(name), Path("results", name))


@each_of([page for page in PAGES if examples(page) and page.stem not in APART])
def test_a_page_can_be_followed(page, produce):
    follow(page, produce)


@each_of([page for page in PAGES if any(each.language == "yaml" for each in examples(page))])
def test_its_yaml_suits_the_definitions_and_the_schema(page):
    for path, config in (each.config() for each in examples(page) if each.language == "yaml"):
        missing = {} if is_whole(config) else {key: value for key, value in AROUND.items() if key not in config}
        read_config(path, [f"{key}={value}" for key, value in missing.items()])
        EDITOR.validate(config | missing)


def test_the_configs_in_the_help():
    configs = re.findall(r"^a config .*:\n((?:  .*\n)+)", LESSON, re.MULTILINE)
    assert len(configs) == 2
    for text in configs:
        Path("fit.yaml").write_text(textwrap.dedent(text))
        sample("fit.yaml", "--dry-run")


def test_the_added_term_fits_and_keeps_the_contract(monkeypatch):
    source, use, case = examples(ROOT / "docs/adding-a-term.md")
    source.execute(names := {"__name__": __name__})
    (union, tagged), added = get_args(AnyTerm), names["Car"]

    class Registered(FitSettings):
        terms: dict[str, Annotated[union | added, tagged]]

    monkeypatch.setattr("gmrfmpi.run.fitting.FitSettings", Registered)
    use.execute({})

    monkeypatch.setattr(test_terms, "FitSettings", Registered)
    monkeypatch.setattr(test_terms, "CASES", cases := {})
    case.execute(vars(dense_terms) | {"CASES": cases})
    test_terms.check(["car"])


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in prose(PAGES[0])] == []


def test_nothing_says_to_install_from_pypi():
    files = [*PAGES, *(ROOT / "gmrfmpi").rglob("*.py"), *(ROOT / "scripts").rglob("*.py")]
    wrong = re.compile(r"""pip install ['"]?gmrfmpi(?!\S* @ )""")
    assert [file.name for file in files if wrong.search(file.read_text(encoding="utf-8"))] == []
