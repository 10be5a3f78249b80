"""A shapefile, a GeoPackage or a GeoJSON file as a GeoPandas frame.

GDAL picks a format by a file's content and follows links in some, GeoJSON among them. So it is given only
local files that start as a shapefile or a GeoPackage does.
"""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import read_text, require_file
from gmrfmpi.inputs.messages import clip, listing

FORMATS = {".shp": "shapefile", ".gpkg": "GeoPackage", ".geojson": "GeoJSON file", ".json": "GeoJSON file"}
SIGNATURES = {".shp": b"\x00\x00\x27\x0a", ".gpkg": b"SQLite format 3\x00"}


def is_map(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def read_map(path: Path) -> Any:
    """Its rows count from 1."""
    require_file(path)
    suffix = path.suffix.lower()
    try:
        frame = _read_layer(path) if suffix in SIGNATURES else _read_features(path)
    except ImportError:
        raise InputError(
            f"{path.name}: maps need GeoPandas. Run `pip install '.[geo]'` in a clone of gmrfmpi."
        ) from None
    except InputError:
        raise
    except Exception as error:  # GDAL, shapely and GeoPandas each have their own
        reason = clip(error, 160).rstrip(".")
        raise InputError(f"{path.name} cannot be read as a {FORMATS[suffix]} ({reason}). Export it again.") from None
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def _read_layer(path: Path) -> Any:
    import geopandas

    signature = SIGNATURES[path.suffix.lower()]
    with path.open("rb") as file:
        if file.read(len(signature)) != signature:
            raise ValueError("it does not start as one")
    for suffix in (".dbf", ".shx") if path.suffix.lower() == ".shp" else ():
        if not (path.with_suffix(suffix).is_file() or path.with_suffix(suffix.upper()).is_file()):
            raise InputError(f"{path.name} is only part of a shapefile. Put {path.stem}{suffix} beside it.")
    layers = geopandas.list_layers(path.absolute()).dropna(subset="geometry_type")["name"].tolist()
    if len(layers) != 1:
        found = f"{len(layers)} layers of shapes: {listing(layers)}" if layers else "no layer of shapes"
        raise InputError(
            f"{path.name} has {found}. Save one layer as a file of its own or, from Python, "
            "pass geopandas.read_file(path, layer=...)."
        )
    return geopandas.read_file(path.absolute(), layer=layers[0])


def _read_features(path: Path) -> Any:
    """A feature's own `id` is a column too, unless a property has that name."""
    import geopandas

    content = json.loads(read_text(path))
    if not isinstance(content, dict) or content.get("type") != "FeatureCollection":
        raise ValueError("it is not a FeatureCollection")
    features = content["features"]
    frame = geopandas.GeoDataFrame.from_features(features)
    if "id" not in frame and any("id" in feature for feature in features):
        frame["id"] = [feature.get("id") for feature in features]
    return frame
