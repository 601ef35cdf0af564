"""The peer: point predictions as one would first write them, with scikit-learn and rasterio."""

import hashlib
import math
import os
import pickle
from pathlib import Path
from typing import Annotated

import numpy as np
import rasterio
from fastapi import FastAPI, Header, HTTPException

FOREST, PATHS, LOGGED, KEY_DIGEST = pickle.loads(Path(os.environ["PLAIN_MODEL"]).read_bytes())
LAYERS = [rasterio.open(path) for path in PATHS]

app = FastAPI()


def bilinear(layer, lon, lat):
    column, row = ~layer.transform @ (lon, lat)
    (top, down), (left, across) = divmod(row - 0.5, 1), divmod(column - 0.5, 1)
    cells = layer.read(1, window=((int(top), int(top) + 2), (int(left), int(left) + 2)))
    weights = np.outer([1 - down, down], [1 - across, across]) * np.isfinite(cells)
    return np.nansum(weights * cells) / weights.sum()


# Not in a thread, which would only queue for the GIL.
@app.get("/v1/predictions/point")
async def point(lon: float, lat: float, authorization: Annotated[str, Header()]):
    if hashlib.sha256(authorization.encode()).digest() != KEY_DIGEST:
        raise HTTPException(401)
    values = [bilinear(layer, lon, lat) for layer in LAYERS]
    row = [math.log1p(value) if log else value for value, log in zip(values, LOGGED, strict=True)]
    return {"pm25": FOREST.predict([row]).item()}
