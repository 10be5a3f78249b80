import sys

import pytest

from tests.manual import furnish
from tests.support import launch

READER = """
from petsc4py import PETSc  # started first, since a dry run loads it without starting it
from tests.manual import ROOT, follow
follow(ROOT / "docs/petsc.md")
"""


@pytest.mark.petsc
def test_the_page_can_be_followed(tmp_path, monkeypatch):
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    done = launch(0, sys.executable, "-c", READER)
    assert done.returncode == 0, done.stderr
