"""The examples of docs/models/library.md run, and recover a known field."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray

from tests import world
from tests.harness import ROOT, geotiff


def write_inputs(folder):
    (frame := world.frame(count=40)).write_csv(folder / "readings.csv")
    traffic, area = np.arange(40) * 7 % 10, np.array(["rural", "urban", "urban", "rural"] * 10)
    no2 = 10 + 2 * traffic + 5 * (area == "urban") + np.random.default_rng(0).normal(0, 0.2, 40)
    sites = frame.drop("pm25").hstack(pl.DataFrame({"traffic": traffic, "area": area, "no2": no2}))
    sites.write_csv(folder / "sites.csv")
    days = pd.date_range("2015-01-30", periods=4)
    world.frame(days.strftime("%F"), 30).rename({"period": "date"}).write_csv(folder / "days.csv")
    (folder / "aod.tif").write_bytes(world.haze_layer())
    for month, scale in (("january", 100), ("february", 90)):
        (folder / f"ndvi_{month}.tif").write_bytes(geotiff(world.CELL_LAT / scale, size=0.1))
    (folder / "population.tif").write_bytes(geotiff(world.CELL_LON * 9, size=0.1))
    axes = {"time": days, "lat": world.CELL_LAT[:, 0], "lon": world.CELL_LON[0]}
    kelvin = [310 + day - world.CELL_LAT for day in range(4)]
    xarray.DataArray(kelvin, axes, name="t2m", attrs={"units": "K"}).to_netcdf(
        folder / "weather.nc"
    )


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    plt.switch_backend("agg")
    made = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/models/library.md").read_text(), re.S
    ):
        exec(code, made)
        plt.close("all")
    truth, cells = world.truth(world.CELL_LON, world.CELL_LAT), made["cells"]
    assert np.sqrt(np.mean((cells["pm25"] - truth) ** 2)) < truth.std() / 4
    assert ((cells["lower"] < truth) & (truth < cells["upper"])).mean() > 0.85
    assert list(made["exposure"]["no2"]) == pytest.approx([13, 31], abs=1.5)
    assert made["parts"]["adds"].sum() == pytest.approx(made["exposure"]["no2"][0])
    levels = 1 + 0.3 * np.sin([0, 2])
    expected = levels * world.truth(made["homes"]["lon"], made["homes"]["lat"])
    assert list(made["by_visit"]["pm25"]) == pytest.approx(list(expected), rel=0.1)
    assert made["stack"].sizes["time"] == 4
    assert made["again"].predict(105, 35) == made["model"].predict(105, 35)
