"""model.json: how a fit places new rows, and what its figures need of the model."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from gmrfmpi.errors import InputError
from gmrfmpi.model.predictor import Predictor
from gmrfmpi.results.backdrop import Backdrop
from gmrfmpi.results.run_file import STAMP, check_stamp, plain

MODEL_FILE = "model.json"


def write_model(folder: Path, predictor: Predictor, backdrop: Backdrop) -> None:
    content = STAMP | {"model": predictor.model_dump(mode="json"), "figures": plain(asdict(backdrop))}
    (folder / MODEL_FILE).write_text(json.dumps(content), encoding="utf-8")


def read_model(folder: Path) -> tuple[Predictor | None, Backdrop]:
    """An earlier version's result may lack either."""
    if not (path := folder / MODEL_FILE).exists():
        return None, Backdrop()
    try:
        check_stamp(path, stored := dict(json.loads(path.read_bytes())))
        backdrop = TypeAdapter(Backdrop).validate_python(stored.get("figures", {}))
        return Predictor.model_validate(stored["model"]), backdrop
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error
