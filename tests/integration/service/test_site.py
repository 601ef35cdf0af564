"""A site's settings, its towns and coasts, and the credits of its data."""

import io

import netCDF4
import polars as pl
import pytest
import rasterio
import shapely
from PIL import Image

from tests import world
from tests.harness import KEY, csv, refused
from tests.in_process import command

ODD = "=Smith & <b>Co</b> $x^$"
CHINA = "73,17.5,136,54"


def found(service, name, **query):
    return service.get("/v1/places", name=name, **query)["items"]


@pytest.mark.parametrize(
    ("typed", "town", "country"),
    [
        ("Wuhan", "Wuhan", "China"),
        ("武汉", "Wuhan", "China"),
        (" XI'AN ", "Xi’an", "China"),  # noqa: RUF001
        ("urumq", "Ürümqi", "China"),
        ("Bombay", "Mumbai", "India"),
        ("मुंबई", "Mumbai", "India"),
        ("서울", "Seoul", "South Korea"),
        ("москва", "Moscow", "Russia"),
        ("Lodz", "Łódź", "Poland"),
        ("Springfield, IL", "Springfield", "IL, United States"),
    ],
)
def test_a_town_is_found_by_any_of_its_names(service, typed, town, country):
    first = found(service, typed)[0]
    assert (first["name"], first["within"]) == (town, country)


def test_the_sites_places_come_first_and_then_the_towns_of_its_area(service):
    assert found(service, "Paris", bbox="-125,24,-66,50")[0]["within"] == "TX, United States"
    assert found(service, "%'(") == found(service, "qqqqq") == []
    lake = {"name": "Wuhan East Lake", "lon": 114.4, "lat": 30.55, "other_names": ["东湖"]}
    service.put("/v1/site", places=[lake])
    assert [each["name"] for each in found(service, "wuhan")[:2]] == [lake["name"], "Wuhan"]
    assert found(service, "东湖")[0]["lon"] == 114.4
    largest = service.get("/v1/places", bbox=CHINA, limit=2)
    assert [each["name"] for each in largest["items"]] == [lake["name"], "Shanghai"]
    assert "GeoNames" in largest["attribution"]
    across = service.get("/v1/places", bbox="177,-20,-171,-13", limit=100)["items"]
    assert {"Suva", "Apia"} <= {each["name"] for each in across}


def test_coasts_tell_land_from_sea_and_lakes(service):
    def is_land(box, lon, lat):
        features = service.get("/v1/coasts", bbox=box)["features"]
        here = [
            e
            for e in features
            if shapely.contains_xy(shapely.geometry.shape(e["geometry"]), lon, lat)
        ]
        return bool(here) and not here[-1]["properties"]["water"]

    assert is_land(CHINA, 109.7, 19.2)  # Hainan
    assert not is_land(CHINA, 123, 35)
    assert not is_land("119,30,122,33", 120.15, 31.25)  # Lake Tai
    assert is_land("170,60,-170,70", -176, 67)
    assert not is_land("5,5,5,5", 5, 5)


def test_a_site_names_only_what_exists(loaded):
    with refused(404, "absent"):
        loaded.put("/v1/site", model="absent")
    with refused(404, "absent"):
        loaded.put("/v1/site", grid="absent")
    with refused(422, "one line of text"):
        loaded.put("/v1/site", title="two\nlines")
    with refused(422, "Say what the source gave"):
        loaded.put("/v1/credits/empty", text="Nobody")
    assert loaded.get("/v1/site")["title"] is None


def test_the_model_that_a_site_opens_on_is_not_deleted(loaded, name):
    loaded.train(name, periods=["2015"], kind="idw")
    loaded.put("/v1/site", model=name)
    for path in (f"/v1/models/{name}", f"/v1/models/{name}/aliases/production"):
        with refused(409, "The site's page opens on"):
            loaded.delete(path)
    loaded.put("/v1/site")
    loaded.delete(f"/v1/models/{name}")


@pytest.mark.parametrize("verb", [["load"], ["follow", "--once"]])
def test_a_data_set_file_sets_the_site_and_credits(loaded, tmp_path, verb):
    (file := tmp_path / "site.toml").write_text(
        '[site]\ntitle = "Our air"\nindex = "cn"\ngrid = "land"\n'
        '[[credits]]\nname = "network"\ntext = "The network"\npollutants = ["pm25"]\n'
    )
    done = command(*verb, file, home=tmp_path, url=loaded.url, api_key=KEY)
    assert done.returncode == 0, done.stderr
    assert loaded.get("/v1/site")["index"] == "cn"
    assert [each["text"] for each in loaded.get("/v1/credits")["items"]] == ["The network"]


def test_all_that_comes_from_a_map_credits_the_data_that_it_used(loaded, name):
    def text_of(path, **query):
        return loaded.http.get(f"/v1/maps/{made}/{path}", params=query).text

    world.add_people(loaded)
    made = world.add_map(loaded, name)
    loaded.download(made, "tif")  # which is kept
    loaded.put("/v1/credits/network", text=ODD, preliminary=True, pollutants=["pm25"])
    loaded.put("/v1/credits/haze", text="Satellite", variables=["haze"])
    loaded.put("/v1/credits/people", text="Census", variables=["population"])
    loaded.put("/v1/credits/ozone", text="Unused", pollutants=["o3"])
    loaded.put("/v1/credits/other", text="Unused", pollutants=["pm25"], models=["other"])
    line = f"Data: {ODD} (preliminary); Satellite"
    escaped = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    about = loaded.get(f"/v1/maps/{made}")
    assert (about["attribution"], about["preliminary"], about["stale"]) == (line, True, False)
    assert any("preliminary" in each for each in about["warnings"])
    assert loaded.get(f"/v1/maps/{made}/tilejson.json")["attribution"] == escaped
    assert escaped in text_of("report")
    assert escaped in text_of("download", format="svg").partition("</metadata>")[2]
    assert Image.open(io.BytesIO(loaded.download(made, "png"))).info["Copyright"] == line
    with rasterio.open(io.BytesIO(loaded.download(made, "tif"))) as file:
        assert file.tags()["attribution"] == line
        assert file.tags()["comment"] == " ".join(about["warnings"])
    assert "preliminary" in loaded.get(f"/v1/maps/{made}/tilejson.json")["description"]
    with netCDF4.Dataset("map", memory=loaded.download(made, "nc")) as file:
        assert file.acknowledgement == line
    assert pl.read_csv(loaded.download(made, "csv"))["attribution"].drop_nulls().to_list() == [line]
    for table in ("regions", "exceedance"):
        rows = text_of(table, format="csv", threshold=35, population="population")
        assert set(pl.read_csv(rows.encode())["attribution"]) == {f"{line}; Census"}

    loaded.delete("/v1/credits/network")
    assert loaded.get(f"/v1/models/{name}/latest")["attribution"] == "Data: Satellite"


def test_a_derived_layer_passes_on_the_credit_of_its_source(loaded, name):
    loaded.upload("/v1/features", csv(lon=[103, 107], lat=[33, 36]), set="plants")
    request = {"variable": "near", "method": "distance", "features": "plants", "grid": "land"}
    loaded.post("/v1/layers/derived", **request)
    loaded.train(name, kind="sar", periods=["2015"], covariates=["near"], validation=[])
    loaded.put("/v1/credits/plants", text="Register", features=["plants"])
    assert [each["name"] for each in loaded.get("/v1/credits", model=name)["items"]] == ["plants"]
