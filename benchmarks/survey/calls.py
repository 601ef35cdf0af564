"""Every route, command, library call and screen, in an order in which each finds what it needs."""

import shutil
import subprocess
import sys

import polars as pl
from playwright.sync_api import sync_playwright

import hazegrid
from benchmarks.survey.stopwatch import ANSWER, FILE, JOB, SCREEN, TRAINING
from hazegrid.science.time.periods import Period
from tests.harness import KEY, SHARED, csv, geotiff, until

SKIPPED = {
    "POST /v1/observations/ambient": "it is for China's files from before September 2018",
    "POST /v1/analyses/aeronet": "these networks have no AOD at a photometer",
    "POST /v1/analyses/influence": "it trains a CNN for each subset, and `cnn` has its benchmark",
    "GET /v1/events": "its answer never ends",
    "serve": "`make bench` times it",
    "install": "its time is that of a download",
    "compile": "it is done once, by `install`",
    "demo": "it is `serve` and `load`",
}
CHINA, PM10 = SHARED / "china", "pollutant=pm10"
FOLDS = [{"scheme": "station", "folds": 3}]


def _commas(numbers):
    return ",".join(map(str, numbers))


def _at(stations):
    """Return a place beside the first station."""
    return f"lon={stations['lon'][0] + 0.02:.3f}&lat={stations['lat'][0] + 0.02:.3f}"


def data(watch, given):
    call, get, day = watch.call, watch.get, given.trained[-10:]
    station, box, at = given.stations["station_id"][0], _commas(given.bounds), _at(given.stations)
    call(JOB, "POST stations/import", given.file("stations.csv"))
    call(JOB, "POST tables/header", given.file("readings.csv.gz"))
    job = call(JOB, "POST observations/import", given.file("readings.csv.gz"))["job"]
    call(JOB, f"DELETE observations?period={given.empty_day}&{PM10}")
    call(JOB, "POST layers", given.file(given.covariate), variable="daily")
    call(JOB, "POST layers", given.population(), variable="people", unit="km-2")
    call(JOB, "POST regions", given.regions(), set="boxes")
    call(JOB, "POST features", given.file("stations.csv"), set="sites")
    grid = {"bounds": given.bounds, "resolution": given.resolution}
    call(ANSWER, "POST grids", name="land", mask="boxes", **grid)
    derived = {"method": "composite", "source": "daily", "periods": [day[:7]]}
    call(JOB, "POST layers/derived", variable="monthly", **derived)
    derived = {"method": "distance", "features": "sites", "grid": "land"}
    call(JOB, "POST layers/derived", variable="distance", **derived)
    weather = given.stations.select("lon", "lat", period=pl.lit(day), value="fold").write_csv()
    call(JOB, "POST layers/interpolated", weather.encode(), variable="wind", grid="land", unit="1")
    ruling = {"station_id": station, "period": day, "pollutant": "pm10", "verdict": "good"}
    call(ANSWER, f"DELETE flags/{call(ANSWER, 'POST flags', **ruling)['id']}")
    call(ANSWER, "POST flags", **ruling)
    call(ANSWER, f"DELETE flags?station_id={station}&period={day}&{PM10}")
    call(ANSWER, "PUT credits/agency", text="The agency", pollutants=["pm10"])
    key = call(ANSWER, "POST keys", name="student")["id"]
    get(
        ANSWER,
        f"""/healthz /readyz /metrics me keys keys/{key} audit jobs jobs/{job} disk credits
        attributes stations stations?period={day}&{PM10} stations/{station}?period={day}&{PM10}
        observations?period={day}&{PM10} observations?station={station}&{PM10} pollutants
        observations/statistics?period={given.span}&{PM10} availability?length=day&{PM10}
        observations/days-above?period={day[:4]}&standard=who-2021&{PM10} flags?{PM10}
        layers layers/daily layers/daily/sample?{at}&period={day} regions regions/boxes
        features features/sites grids grids/land model-kinds standards indexes site
        places?name=Tor places?bbox={box} coasts?bbox={box} slv?{at}&period={day}&{PM10}""",
    )
    get(FILE, f"observations?period={given.span}&{PM10}&format=csv")
    get(FILE, f"observations/report?period={day[:4]}&{PM10}&standard=who-2021&format=html")
    call(ANSWER, f"DELETE keys/{key}")


def days(watch, given):
    call, get, day, last = watch.call, watch.get, given.trained[-10:], given.span[-10:]
    at, homes, box = _at(given.stations), given.homes(), _commas(given.bounds)
    recipe = {"pollutant": "pm10", "periods": [given.trained], "covariates": ["daily"]}
    recipe |= {"validation": FOLDS}
    call(TRAINING, "POST models/days/versions", **recipe, horizon=3)
    call(ANSWER, "PUT models/days/aliases/production", version=1)
    model, asked = "models/days/versions/1", f"model=days&{at}&period"
    point = f"coords=POINT({given.stations['lon'][0]}%20{given.stations['lat'][0]})"
    west, south, east, north = given.bounds
    corners = (west, south), (east, south), (east, north), (west, south)
    area = "coords=POLYGON((" + ",".join(f"{x}%20{y}" for x, y in corners) + "))"
    get(
        ANSWER,
        f"""models models/days models/days/versions {model} models/days/aliases
        models/days/aliases/production {model}/scores?regions=boxes
        predictions/point?{asked}={day} predictions/point?{asked}={given.empty_day}
        predictions/point?{asked}=latest predictions/point?{asked}=latest%2B1
        predictions/point?{asked}={day[:7]} predictions/point?{asked}={last[:7]}
        predictions/series?{asked}={given.trained} predictions/series?{asked}={given.span}
        predictions/series?{asked}={given.span[:7]}..{last[:7]}
        predictions/series?{asked}={given.span}&index=eu predictions/explain?{asked}={day}
        predictions/change?{asked}={given.span[:7]}&to={day[:7]}
        edr edr/conformance edr/collections edr/collections/days edr/collections/days/instances
        edr/collections/days/instances/1""",
    )
    get(FILE, f"{model}/held-out {model}/effects {model}/report")
    get(FILE, f"predictions/box?model=days&period={day}&bbox={box}&resolution=0.4")
    for collection in ("edr/collections/days", "edr/collections/days/instances/1"):
        get(ANSWER, f"{collection}/position?{point}&datetime={day}")
        get(FILE, f"{collection}/area?{area}&datetime={day}")
        get(FILE, f"{collection}/cube?bbox={box}&datetime={day}")
    points = homes["lon", "lat"].rows()
    call(FILE, "POST slv", period=day, pollutant="pm10", points=points)
    call(FILE, "POST predictions/points", model="days", period=day, points=points)
    call(FILE, "POST predictions/points", model="days", periods=[*homes["period"]], points=points)
    cohort = homes.drop("period").write_csv().encode()
    job = call(JOB, "POST predictions/cohort", cohort, model="days")["job"]
    get(FILE, f"jobs/{job}/download")
    call(ANSWER, f"DELETE jobs/{job}/download")
    unwanted = watch.service.http.post("/v1/models/unwanted/versions", json=recipe).json()["id"]
    call(ANSWER, f"DELETE jobs/{unwanted}")
    call(JOB, f"POST {model}/check")
    call(JOB, "POST models/copy/import", call(FILE, f"GET {model}/export"))
    few = recipe | {"periods": [f"{day[:8]}01..{day}"]}
    call(TRAINING, "POST models/copy/retrain", **few, kind="kriging", horizon=0)
    call(TRAINING, "POST models/copy/promotions", version=2)
    call(TRAINING, "POST analyses/comparison", **few, kinds=["idw", "gp", "rf", "gwr", "sbpnn"])
    call(TRAINING, "POST analyses/sweep", **few, kind="idw", parameter="k", values=[3, 6, 12])
    call(TRAINING, "POST analyses/screening", **few | {"covariates": ["daily", "people"]})


def maps(watch, given):
    call, get, day, at = watch.call, watch.get, given.trained[-10:], _at(given.stations)
    on = {"model": "days", "grid": "land"}
    one = call(JOB, "POST maps", period=day, **on)["id"]
    month = call(JOB, "POST maps", period=day[:7], **on)["id"]
    stack = call(TRAINING, "POST maps", period=given.mapped, **on)["stack"]
    other = call(JOB, "POST maps", period="latest", **on)["id"]
    call(JOB, "POST maps", period="latest+1..latest+3", **on)
    call(ANSWER, "PUT alert-rules/boxes", model="days", regions="boxes", threshold=1)
    call(ANSWER, "PUT site", model="days", grid="land", index="eu")
    alert = until(lambda: watch.service.get("/v1/alerts")["items"])[0]["id"]
    shares = "regions=boxes&population=people&threshold=45"
    get(
        ANSWER,
        f"""maps maps/{one} stacks stacks/{stack} timeline?model=days&issued=latest
        timeline?model=days&length=month models/days/skill models/days/latest
        maps/{one}/tilejson.json maps/{one}/tiles/5/16/11.png models/days/latest/tilejson.json
        models/days/latest/tiles/5/16/11.png maps/{one}/draws maps/{one}/exceedance?{shares}
        maps/{month}/regions?{shares} models/days/latest/regions?{shares}
        maps/{one}/change?to={other}&{shares} predictions/series?model=days&{at}
        alerts alerts/{alert} alert-rules alert-rules/boxes""",
    )
    outline = watch.service.get("/v1/regions/boxes")["features"][0]["geometry"]
    call(ANSWER, f"POST maps/{one}/exceedance", geometry=outline, threshold=45)
    get(FILE, f"maps/{one}/report?{shares} models/days/latest/download")
    for format in ("tif", "nc", "csv", "png", "pdf"):
        get(FILE, f"maps/{one}/download?format={format}")
    get(JOB, f"stacks/{stack}/regions?{shares} stacks/{stack}/download?format=nc")
    get(JOB, f"stacks/{stack}/download?format=zarr")
    get(JOB, f"stacks/{stack}/download?format=png&period={day[:8]}01..{day[:8]}06")
    call(JOB, "POST analyses/sites", map=month, population="people")
    if given.span.endswith("12-31"):  # it needs a whole year
        call(ANSWER, "POST grids", name="wide", bounds=given.bounds, resolution=0.5)
        on["grid"] = "wide"
        call(TRAINING, "POST maps", period=given.span, **on)
        call(TRAINING, "POST analyses/days-above", period=day[:4], standard="who-2021", **on)
    watch.commands(
        FILE,
        f"""exceedance {one} --threshold 45 --regions boxes --population people
        map days --period {day} --grid land --out map.tif""",
    )
    watch.commands(JOB, f"regional-series {stack} --regions boxes --out regions.csv")
    call(FILE, f"DELETE maps/{month}")


def years(watch, given):
    call, get, regions = watch.call, watch.get, "regions=provinces&population=population"
    call(JOB, "POST stations/import", CHINA / "stations.csv")
    call(JOB, "POST observations/import", CHINA / "pm25_annual.csv")
    call(JOB, "POST layers", CHINA / "layers/population.tif", variable="population", unit="km-2")
    names = {"id_field": "iso_3166_2", "name_field": "name_en"}
    call(JOB, "POST regions", CHINA / "provinces.geojson", set="provinces", **names)
    call(ANSWER, "POST grids", name="china", bounds=given.years, resolution=0.25)
    recipe = {"periods": ["2014..2018"], "stations": {"bbox": given.years}, "validation": FOLDS}
    call(TRAINING, "POST models/years/versions", **recipe)
    made = call(JOB, "POST maps", model="years", period="2014..2018", grid="china")
    stack, one = made["stack"], made["maps"]["2018"]
    get(ANSWER, "predictions/series?model=years&lon=116.4&lat=39.9")
    get(FILE, f"stacks/{stack}/trend?{regions} stacks/{stack}/trend?format=tif")
    get(FILE, f"maps/{one}/deaths?{regions}&baseline_rate=0.007")
    rates = csv(age=["25-64", "65+"], population=[6e7, 1e7], baseline_rate=[0.003, 0.04])
    call(JOB, f"POST maps/{one}/deaths", rates, population="population")
    watch.commands(
        FILE,
        f"""trend {stack} --regions provinces
        deaths {one} --population population --baseline-rate 0.007""",
    )
    call(FILE, f"DELETE stacks/{stack}")


def _network(watch, folder):
    """Import PM2.5. Return the stations, and the box around them."""
    watch.call(JOB, "POST stations/import", SHARED / folder / "stations.csv")
    watch.call(
        JOB, "POST observations/import", SHARED / folder / "readings.csv.gz", pollutants="pm25"
    )
    stations = pl.read_csv(SHARED / folder / "stations.csv", infer_schema_length=None)
    places = stations["lon", "lat"].to_numpy()
    return stations, [*(places.min(0) - 0.1).round(1), *(places.max(0) + 0.1).round(1)]


def hours(watch, given):
    call, get, (stations, box) = watch.call, watch.get, _network(watch, given.hours)
    recipe = {"periods": [given.trained_hours], "stations": {"bbox": box}, "validation": FOLDS}
    call(TRAINING, "POST models/hours/versions", **recipe, horizon=12)
    call(ANSWER, "POST grids", name="hours", bounds=box, resolution=(box[2] - box[0]) / 100)
    asked, last = f"model=hours&{_at(stations)}&period", given.trained_hours[-14:-4]
    latest = Period.parse(call(ANSWER, f"GET predictions/point?{asked}=latest")["period"])
    get(ANSWER, f"predictions/series?{asked}=latest-23..latest")
    items = [
        {"station_id": each, "period": str(latest.shifted(1)), "pm25": 10 + number % 5}
        for number, each in enumerate(stations["station_id"])
    ]
    call(ANSWER, "POST observations", items=items)
    get(
        ANSWER,
        f"""predictions/point?{asked}=latest&index=us predictions/series?{asked}=latest-23..latest
        predictions/series?{asked}=latest%2B1..latest%2B12 predictions/explain?{asked}=latest
        predictions/series?{asked}={given.trained_hours} predictions/point?{asked}={last}
        predictions/series?{asked}=latest-335..latest&index=us timeline?model=hours
        predictions/series?{asked}={given.trained_hours[:10]}..{latest.start:%F}
        timeline?model=hours&length=day availability?length=hour flags
        stations?period={latest} observations/statistics?period={given.trained_hours}""",
    )
    get(FILE, f"observations/report?period={last[:7]}&format=html models/hours/versions/1/report")
    for period in ("latest", "latest-23..latest", "latest+1..latest+12", last):
        call(JOB, "POST maps", model="hours", period=period, grid="hours")


def sensors(watch, given):
    stations, box = _network(watch, given.sensors)
    chosen = {"bbox": box, "low_cost": True}
    recipe = {"periods": [given.trained_sensors], "stations": chosen, "validation": FOLDS}
    watch.call(TRAINING, "POST models/fused/versions", **recipe)
    asked, model = f"model=fused&{_at(stations)}&period", "models/fused/versions/1"
    watch.get(
        ANSWER,
        f"""predictions/point?{asked}=latest predictions/series?{asked}={given.trained_sensors}
        predictions/series?{asked}=latest-23..latest predictions/explain?{asked}=latest
        {model}/sensors {model}/sensors?period=latest stations?low_cost=true""",
    )
    watch.get(FILE, f"{model}/sensors/readings")
    watch.commands(FILE, "sensors fused")
    watch.call(ANSWER, "POST grids", name="fused", bounds=box, resolution=(box[2] - box[0]) / 100)
    watch.call(JOB, "POST maps", model="fused", period="latest-6..latest", grid="fused")


def commands(watch, given):
    day, folder, (station, lon, lat, _) = given.trained[-10:], watch.folder, given.stations.row(0)
    given.homes().drop("period").write_csv(folder / "homes.csv")
    given.homes().drop("start", "end").write_csv(folder / "visits.csv")
    shutil.copy(given.file("stations.csv"), folder)
    (folder / "layer.tif").write_bytes(geotiff([[1, 2], [3, 4]]))
    (folder / "set.toml").write_text(
        '[[stations]]\nfile = "stations.csv"\n'
        '[[maps]]\nmodel = "days"\nperiod = "latest"\ngrid = "land"\n'
    )
    at, month = f"--period {day} --lon {lon} --lat {lat}", f"{day[:8]}01..{day} --pollutant pm10"
    watch.commands(
        ANSWER,
        f"""predict days {at}
        explain days {at}
        jobs
        versions
        disk
        worker --check
        grid coarse --resolution 0.5 --mask boxes
        alerts add town days --place Town,{lon},{lat} --threshold 50
        alerts list
        alerts rules
        alerts delete town
        flags rule {station} {day} good --pollutant pm10
        flags list --pollutant pm10
        flags undo {station} {day} --pollutant pm10
        keys create pupil
        keys list
        keys revoke pupil""",
    )
    watch.commands(
        FILE,
        f"""effects days
        predict days visits.csv --out visited.csv
        readings all.csv --period {given.span} --pollutant pm10
        report {day[:7]} --pollutant pm10 --standard who-2021 --out report.html
        export days@1 days.zip""",
    )
    watch.commands(
        JOB,
        f"""import layers layer.tif --set variable=tiny --set unit=1
        load set.toml
        follow set.toml --once
        cohort days homes.csv --out exposure.csv
        import-version again days.zip
        check days
        train quick --kind idw --period {month}
        retrain quick --last 20
        compare idw kriging --period {month}
        promote quick 1
        promote quick 2
        rollback quick
        prune quick --keep 0 --yes
        delete-readings --period {given.span[:10]} --pollutant pm10 --yes
        verify
        backup backup.zip""",
    )
    watch.commands(TRAINING, "restore backup.zip", home=folder / "restored")


def library(watch, given):
    def timed(budget, what, *arguments, **options):
        watch.called.add(name := f"library: {what.__name__}")
        with watch.timing(name, budget):
            return what(*arguments, **options)
        return None

    day, homes = given.trained[-10:], given.homes()["lon", "lat", "period"]
    frame = pl.read_csv(given.file("readings.csv.gz")).join(
        given.stations.drop("fold"), "station_id"
    )
    covariates = {"daily": given.file(given.covariate)}
    recipe = {"pollutant": "pm10", "covariates": covariates, "validation": FOLDS}
    with watch.timing("library: its import, in a new process", FILE + 1):
        subprocess.run([sys.executable, "-c", "from hazegrid import fit"], check=True)
    model = timed(TRAINING, hazegrid.fit, frame, **recipe)
    timed(FILE, model.predict, homes)
    timed(ANSWER, model.explain, homes[:1])
    timed(FILE, model.effects)
    timed(JOB, model.map, given.bounds, given.resolution, f"{day[:8]}01..{day[:8]}07")
    timed(FILE, model.save, watch.folder / "saved.zip")
    timed(FILE, hazegrid.load, watch.folder / "saved.zip")


def screens(watch, given):
    """Each as a new visitor, until no part is loading. Chromium draws maps in software."""
    busy = "[aria-busy=true]"
    tabs = "map", "alerts", "exceedance", "quality", "models", "data", "jobs", "keys"
    shown = [(KEY, f"{tab}?model=days&pollutant=pm10") for tab in tabs]
    shown += [(KEY, "map?model=hours"), (KEY, "models?model=fused"), ("", "map")]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for key, address in shown:
            with browser.new_page(viewport={"width": 900, "height": 560}) as page:
                page.set_default_timeout(120_000)
                page.add_init_script(f"sessionStorage.setItem('key', '{key}')" * bool(key))
                with watch.timing(f"screen: {address if key else 'the public view'}", SCREEN):
                    page.goto(f"{watch.service.url}/#{address}")
                    page.wait_for_selector(f".{address.partition('?')[0]}-tab[aria-busy=false]")
                    page.wait_for_function(f"() => !document.querySelector('{busy}')")
                    assert not (faults := page.locator(".error[role=alert]").all_inner_texts()), (
                        faults
                    )


def deleting(watch, given):
    watch.call(JOB, "POST verify")
    watch.call(ANSWER, "PUT site", title="Closed")
    paths = f"""alert-rules/boxes credits/agency models/days/aliases/production
        models/days/versions/1?with_maps=true models/copy layers/monthly layers/distance
        layers/wind features/sites grids/china?with_maps=true regions/provinces
        stations/{given.stations["station_id"][0]}"""
    for path in paths.split():
        watch.call(FILE, f"DELETE {path}")


PARTS = data, days, maps, years, hours, sensors, screens, commands, library, deleting
