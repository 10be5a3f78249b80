"""The manual's examples, and how to run them as a reader would: in order, in a folder with the simulated data."""

import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from gmrfmpi.cli.main import main
from gmrfmpi.inputs.yaml_file import read_yaml
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Example(NamedTuple):
    language: str
    text: str
    page: Path
    line: int

    @property
    def file(self):
        """The file that a first line such as `# fit.yaml` names."""
        return named[1] if (named := re.match(r"# (\S+\.\w+)\n", self.text)) else None

    def config(self):
        """Saved in the working folder, with its contents."""
        (path := Path(self.file or f"line_{self.line}.yaml")).write_text(self.text, encoding="utf-8")
        return path, read_yaml(path).data

    def execute(self, names):
        exec(compile("\n" * self.line + self.text, self.page, "exec"), names)


def examples(page):
    text = page.read_text(encoding="utf-8")
    return [Example(*each.groups(), page, text.count("\n", 0, each.start()) + 1) for each in FENCED.finditer(text)]


def furnish(folder):
    """Examples name the data as they lie in a clone, or beside the config."""
    shutil.copytree(ROOT / "configs", folder / "configs", ignore=shutil.ignore_patterns("results"))
    shutil.copytree(ROOT / "configs/data", folder, dirs_exist_ok=True)


def is_whole(config):
    return "field" in config or "data" in config


def sample(*arguments):
    assert main(list(map(str, arguments))) == 0, arguments


def follow(page, produce=None):
    """Whole configs get a dry run, and commands and Python are run. `produce(name)` makes a result that is loaded."""
    names = {}
    for example in examples(page):
        if example.language == "yaml":
            path, config = example.config()
            if is_whole(config):
                sample(path, "--dry-run")
        elif example.language == "python":
            for name in re.findall(r'load\("results/(\w+)"', example.text):
                if not Path("results", name).exists():
                    produce(name)
            example.execute(names)
        else:
            for arguments in re.findall(r"^gmrf-sample (\S+\.yaml.*)", example.text, re.MULTILINE):
                sample(*shlex.split(arguments, comments=True))
