import pytest

from tests.manual import follow, furnish
from tests.support import ROOT


@pytest.mark.petsc
def test_the_page_can_be_followed(tmp_path, monkeypatch):
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gmrfmpi.cli.main.limit_threads", lambda: None)
    follow(ROOT / "docs/petsc.md")
