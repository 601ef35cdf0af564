"""Ozone's peak season in cells, from a whole year of daily maps."""

import io

import numpy as np
import pytest
import rasterio

from tests import gases, world
from tests.harness import refused
from tests.integration.exposure.test_pollutant_standards import DAYS, SUMMER


def test_cells_get_a_peak_season(loaded, name):
    ids, levels = world.IDS[:8], np.where(SUMMER, 80, 40) + np.arange(365) % 4
    gases.add(loaded, "o3", DAYS.repeat(8), levels.repeat(8), ids=ids * 365)
    gases.train(
        loaded, name, "o3", kind="idw", periods=["2019-01-01"], validation=[], calibrate=False
    )
    loaded.post("/v1/grids", name="two", bounds=[104, 34, 106, 35], resolution=1)
    loaded.post("/v1/maps", model=name, grid="two", period="2019-01-01..2019-12-31")
    result = loaded.post(
        "/v1/analyses/days-above", model=name, grid="two", period="2019", standard="who-2021"
    )
    assert result["total"]["peak_season"] == pytest.approx(levels[SUMMER].mean())
    assert result["total"]["area_share_above_peak_season"] == 1
    with rasterio.open(io.BytesIO(loaded.http.get(result["download"]).content)) as file:
        assert file.descriptions[-1] == "peak_season"
    with refused(422, "no limit for O3"):
        loaded.post(
            "/v1/analyses/days-above",
            model=name,
            grid="two",
            period="2019",
            standard="who-2021-it3",
        )
