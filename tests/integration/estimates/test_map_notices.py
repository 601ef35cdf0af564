"""What is wrong with a map or its version is said wherever its figures go."""

import io
import math

import numpy as np
import polars as pl
import pytest
import xarray
from PIL import Image

from tests import world
from tests.harness import KEY, csv
from tests.in_process import command

QUICK = {"kind": "idw", "periods": ["2015"], "validation": [{"scheme": "block", "folds": 3}]}


def said(service, map_id, tmp_path):
    """The text that comes with each thing that is made from the map."""
    path, people = f"/v1/maps/{map_id}", {"population": "population"}
    table = service.http.get(f"{path}/exceedance", params={"threshold": 35, "format": "csv"})
    picture = Image.open(io.BytesIO(service.download(map_id, "png")))
    (netcdf := tmp_path / "map.nc").write_bytes(service.download(map_id, "nc"))
    printed = command(
        "exceedance", map_id, "--threshold=35", home=tmp_path, url=service.url, api_key=KEY
    )
    if "Warning" in picture.text:  # which must be drawn as well, in dark red
        assert (np.array(picture)[-40:, :, :3] == (0x8F, 0x1D, 0x1D)).all(axis=2).any()
    return {
        "table": str(pl.read_csv(table.content).row(0, named=True)),
        "deaths": str(service.get(f"{path}/deaths", baseline_rate=0.007, **people)),
        "change": str(service.get(f"{path}/change", to=map_id)["warnings"]),
        "report": service.http.get(f"{path}/report").text,
        "png": picture.text.get("Warning", ""),
        "netcdf": xarray.load_dataset(netcdf).attrs.get("comment", ""),
        "command": printed.stdout,
    }


def test_a_version_without_skill_and_a_later_correction_are_told(loaded, name, tmp_path):
    world.add_people(loaded)
    world.add_readings(loaded, 2015, np.random.default_rng(0).permutation(world.pm25()))
    loaded.train(name, **QUICK, calibrate=False)
    current, trained = (
        loaded.post("/v1/maps", model=model, period="2015", grid="land")["id"]
        for model in (name, f"{name}@1")
    )
    world.add_readings(loaded, 2015, [33.3])

    texts = said(loaded, trained, tmp_path)
    assert [place for place, text in texts.items() if "better than a constant" not in text] == []
    for place in ("table", "deaths"):
        assert "'readings': 'trained', 'training_inputs_changed': True" in texts[place]
    for place in ("change", "report", "png", "netcdf"):
        assert "leaves out later corrections" in texts[place]
    assert "leaves out the changes" in texts["command"]
    # Without draws, the map's own figures stand alone.
    assert "the map's own, with no interval" in texts["command"]
    assert "stale" in Image.open(io.BytesIO(loaded.download(current, "png"))).text["Warning"]
    change = loaded.get(f"/v1/maps/{trained}/change", to=current)
    assert [change[f"{end}_map"]["readings"] for end in ("before", "after")] == [
        "trained",
        "current",
    ]
    assert any(each.startswith("After: The map is stale") for each in change["warnings"])


def test_an_unconfirmed_reading_counts_half_in_every_figure(loaded, name):
    lon, lat = 108.875, 38.875
    far = [s for s, x, y in zip(world.IDS, world.LON, world.LAT, strict=True) if x < 106 or y < 36]
    loaded.upload("/v1/stations/import", csv(station_id=["lone"], lon=[lon], lat=[lat]))
    loaded.post("/v1/observations", items=[{"station_id": "lone", "period": 2015, "pm25": 900}])
    loaded.post("/v1/flags", station_id=far[0], period="2015", verdict="bad")
    world.add_people(loaded)
    loaded.train(name, **QUICK, stations={"ids": ["lone", *far]})
    path = "/v1/maps/" + loaded.post("/v1/maps", model=name, period="2015", grid="land")["id"]

    found = loaded.get(f"{path}/exceedance", threshold=800, population="population")
    total = found["total"]
    assert total["population_above_expected"] == pytest.approx(total["population_above"] / 2)
    assert total["population_above_interval"][0] == 0 < total["population_above"]
    assert "no neighbour can confirm" in found["warnings"][-1]

    layer = loaded.get(f"{path}/tilejson.json", view="probability", threshold=800, hatch=False)
    x = (lon + 180) / 360 * 2**7
    y = (1 - math.asinh(math.tan(math.radians(lat))) / math.pi) / 2 * 2**7
    tile = loaded.http.get(layer["tiles"][0].format(z=7, x=int(x), y=int(y))).content
    pixel = Image.open(io.BytesIO(tile)).getpixel((int(x % 1 * 256), int(y % 1 * 256)))
    assert f"#{bytes(pixel[:3]).hex()}" == layer["scale"]["colours"][4]

    report = " ".join(loaded.http.get(f"/v1/models/{name}/versions/1/report").text.split())
    assert "neither fitted nor scored: 1." in report
    assert "estimates near them: 1." in report
    assert f"that are among lone, {far[0]}, " in report
