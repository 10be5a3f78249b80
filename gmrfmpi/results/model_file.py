"""model.json: how a fit places new rows."""

import json
from pathlib import Path

from gmrfmpi.errors import InputError
from gmrfmpi.model.predictor import Predictor
from gmrfmpi.results.run_file import STAMP, check_stamp

MODEL_FILE = "model.json"


def write_predictor(folder: Path, predictor: Predictor) -> None:
    (folder / MODEL_FILE).write_text(json.dumps(STAMP | {"model": predictor.model_dump(mode="json")}), encoding="utf-8")


def read_predictor(folder: Path) -> Predictor | None:
    """None if the result has none."""
    if not (path := folder / MODEL_FILE).exists():
        return None
    try:
        check_stamp(path, stored := dict(json.loads(path.read_bytes())))
        return Predictor.model_validate(stored["model"])
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error
