"""The options that print something and end."""

import json
import sys

import pytest

from gmrfmpi import __version__
from gmrfmpi.cli import main
from gmrfmpi.cli.arguments import parse
from gmrfmpi.run.schema import config_schema
from tests.support import launch


def printed(option, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse([option])
    return capsys.readouterr().out


def test_help_and_version_load_nothing_heavy():
    for option, expected in (("--help", "exit status"), ("--version", f"gmrfmpi {__version__}")):
        code = f"from gmrfmpi.cli.main import main; main([{option!r}])"
        done = launch(0, sys.executable, "-X", "importtime", "-c", code)
        loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and expected in done.stdout
        assert "argparse" in loaded and not loaded & {"numpy", "pydantic", "mpi4py", "rich"}


def test_help_fits_a_terminal_and_has_every_status(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = printed("--help", capsys)
    assert max(map(len, text.splitlines())) <= 80
    for status in (main.DONE, main.FAILED, main.BAD_INPUT, main.UNTRUSTED, main.STOPPED, main.INTERRUPTED):
        assert f"\n  {status} " in text


def test_the_schema_needs_no_config(capsys):
    assert json.loads(printed("--schema", capsys)) == config_schema()
