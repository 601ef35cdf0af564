"""`hazegrid demo`: load data, train, and make a map, in a separate home folder."""

import hashlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from hazegrid import lifetime
from hazegrid.cli import report, report_regions, report_scores, sensors, terminal
from hazegrid.cli.datasets import dataset, loading
from hazegrid.cli.datasets.dataset import LoadStep
from hazegrid.cli.demos import simulated
from hazegrid.cli.demos.simulated import Island
from hazegrid.client import Client, Json
from hazegrid.errors import Invalid, Unavailable
from hazegrid.science.exposure.population import is_density
from hazegrid.science.pollutants import UNIT
from hazegrid.science.standards import STANDARDS
from hazegrid.science.time.periods import Period
from hazegrid.science.validation.metrics import score
from hazegrid.settings import Settings
from hazegrid.store.files.rasters import open_raster
from hazegrid.workflows.admin.first_key import kept_key

_USUAL_PORT = 8000
_PAGE_KEY = "demo page"
_STANDARD = "who-2021-it1"


def run(
    settings: Settings,
    file: Path | None,
    values: Mapping[str, str],
    port: int | None,
    out: Path | None,
    keep_serving: bool,
) -> None:
    """Load the data set, or simulated data, into a service of its own and show the results."""
    home = settings.home / "demos" / _home_name(file, values)
    settings = settings.model_copy(update={"home": home, "file_store": None})
    island, out = None if file else Island(), out or home
    entries = dataset.read(file or Island().write(home / "data"), values)
    origin = "simulated " if island else ""
    terminal.say(f"Hazegrid on {file or 'simulated data: none of it was measured'}", "bold")
    with own_service(settings, port) as (client, service):
        loaded = loading.load(client, entries)
        report_scores.trained(client, loaded.versions, origin)
        for trained in loaded.versions:
            _show_sensors(client, trained, origin)
        example = "/v1/models"
        out.mkdir(parents=True, exist_ok=True)
        for stack_id in loaded.stacks:
            _save_stack(client, stack_id, out, island, origin)
        for map_id in loaded.maps:
            info = client.describe_map(map_id)
            example = _show_point(client, info, island, origin)
            _show_exceedance(client, info, entries, origin)
            _save_map(client, info, out, island, origin)
        if keep_serving:
            key = f"$(cat {shlex.quote(str(settings.admin_key_file))})"
            key = "$HAZEGRID_ADMIN_KEY" if settings.admin_key else key
            terminal.say(f"\nServing {origin}data until Ctrl-C. This link signs you in:", "bold")
            terminal.say(f"{client.url}/#key={_page_key(client)}")
            terminal.say(f"The API is described at {client.url}/docs. Try:", "bold")
            terminal.say(f'curl -H "Authorization: Bearer {key}" "{client.url}{example}"')
            with suppress(KeyboardInterrupt):
                service.wait()


def _page_key(client: Client) -> str:
    """Return a new key for the page, and revoke the last: a printed link may end up in logs."""
    for key in client.items("/v1/keys"):
        if key["name"] == _PAGE_KEY:
            client.delete(f"/v1/keys/{key['id']}")
    return str(client.post("/v1/keys", name=_PAGE_KEY, role="admin")["key"])


def _home_name(file: Path | None, values: Mapping[str, str]) -> str:
    if file is None:
        return "simulated"
    path = file.resolve()
    name = re.sub(r"[^\w-]", "", path.parent.name, flags=re.ASCII)[:20]
    whose = f"{path}{sorted(values.items()) or ''}"
    return f"{name}-{hashlib.sha256(os.fsencode(whose)).hexdigest()[:8]}"


@contextmanager
def own_service(
    settings: Settings, port: int | None
) -> Iterator[tuple[Client, subprocess.Popen[bytes]]]:
    """Run a service with a private database in this home. Yield a client and the process."""
    settings.make_home()
    key = settings.admin_key.get_secret_value() if settings.admin_key else kept_key(settings)
    # Never the user's own database: a demo's readings must not mix with theirs.
    added = {f"HAZEGRID_{name}": "" for name in ("DATABASE_URL", "FILE_STORE", "DASK_SCHEDULER")}
    added |= {"HAZEGRID_HOME": str(settings.home), "HAZEGRID_ADMIN_KEY": key}
    command = [sys.executable, "-P", "-m", "hazegrid", "serve", "--port", str(_port(port))]
    log_path = settings.home / "service.log"
    settings.url_file.unlink(missing_ok=True)
    lifetime.exit_on_termination()
    with log_path.open("wb") as log:
        environment = os.environ | added
        service = lifetime.spawn(command, signal.SIGTERM, env=environment, stdout=log, stderr=log)
    try:
        with terminal.console.status("Starting the service"):
            while not (url := _ready_url(settings)):
                if service.poll() is not None:
                    raise Unavailable(f"The service did not start.\n{log_path.read_text()[-2000:]}")
                time.sleep(0.1)
        with Client(url, key) as client:
            yield client, service
    finally:
        lifetime.stop(service, signal.SIGTERM)


def _port(asked: int | None) -> int:
    if asked is None:
        with suppress(OSError), socket.create_server(("127.0.0.1", _USUAL_PORT)):
            return _USUAL_PORT
    return asked or 0


def _ready_url(settings: Settings) -> str | None:
    with suppress(FileNotFoundError, Unavailable), Client(settings.url_file.read_text()) as client:
        client.get("/readyz")
        return client.url
    return None


def _show_sensors(client: Client, trained: Json, origin: str) -> None:
    name, version = trained["model"], trained["version"]
    if client.describe_version(f"{name}@{version}")["sensors"]:
        found = client.sensors(f"{name}@{version}")
        sensors.show(f"The {origin}sensors of {name}@{version}", found, limit=5)


def _show_point(client: Client, info: Json, island: Island | None, origin: str) -> str:
    """Print an estimate a few km from a station, and return the request's path."""
    query = {"period": info["period"], "pollutant": info["pollutant"], "limit": 1}
    if not (station := client.get("/v1/stations", **query)["features"]):
        return "/v1/models"
    lon, lat = (round(degrees, 1) for degrees in station[0]["geometry"]["coordinates"])
    path = f"/v1/predictions/point?model={info['model']}@{info['version']}&period={info['period']}"
    path += f"&lon={lon}&lat={lat}"
    point = client.get(path)
    estimate = point["reason"] or f"{point[info['pollutant']]:.1f} {UNIT}"
    if point["lower"] is not None:
        estimate += f" (90% interval {point['lower']:.1f} to {point['upper']:.1f})"
    label = report.label(info["pollutant"])
    terminal.say(f"Estimate of {origin}{label} at {lon}, {lat} in {info['period']}", "bold")
    is_sensor = point["nearest_station_km"] is None and point["nearest_sensor_km"] is not None
    nearest = "sensor" if is_sensor else "station"
    km = terminal.figure(point[f"nearest_{nearest}_km"], ".1f")
    terminal.say(f"{estimate}, {km} km from the nearest {nearest}.")
    if island:
        truth = island.true_value(np.array([lon]), np.array([lat]), info["pollutant"]).item()
        terminal.say(f"The simulated true value is {truth:.1f} {UNIT}.")
    return path


def _show_exceedance(client: Client, info: Json, entries: list[LoadStep], origin: str) -> None:
    standard, period = STANDARDS[info["pollutant"]][_STANDARD], Period.parse(info["period"])
    query: Json = {"threshold": standard.annual or standard.peak_season or standard.daily}
    if standard.limit_for(period):
        ids = (e.fields.get("standard") for e in entries if e.fields.get("model") == info["model"])
        query = {"standard": next(filter(None, ids), _STANDARD)}
    elif not period.traits.has_many_days and standard.daily:
        query = {"threshold": standard.daily}
    for fields in (entry.fields for entry in reversed(entries)):
        if "set" in fields:
            query["regions"] = fields["set"]
        if "pop" in fields.get("variable", "").lower():
            with suppress(Invalid):
                is_density(fields["variable"], fields.get("unit"))
                query.update(population=fields["variable"], population_period=fields.get("period"))
    report_regions.exceedance(client.get(f"/v1/maps/{info['id']}/exceedance", **query), origin)


def _save_stack(
    client: Client, stack_id: str, out: Path, island: Island | None, origin: str
) -> None:
    stack = client.get(f"/v1/stacks/{stack_id}")
    periods, first = stack["periods"], client.describe_map(stack["maps"][0])
    label = report.label(first["pollutant"])
    what = "forecast" if first["issued"] else "map"
    terminal.say(
        f"{len(periods)} {what}s of {origin}{label}, {periods[0]} to {periods[-1]}", "bold"
    )
    name = f"{stack['model']}-{stack['grid']}" + "-forecast" * bool(first["issued"])
    client.save_stack(stack_id, path := out / f"{name}.nc")
    terminal.say(str(path))
    if island:
        import xarray

        estimates = xarray.load_dataset(path)[first["pollutant"]].to_numpy()
        start = Period.parse(simulated.DAYS[0]).ordinal
        days = (Period.parse(period).ordinal - start for period in periods)
        truth = score(
            np.array([island.true_day(*simulated.GRID.centres(), d) for d in days]), estimates
        )
        against = "simulated days that followed" if first["issued"] else "simulated true days"
        terminal.say(f"Against the {against}: R² {truth.r2:.3f}, RMSE {truth.rmse:.2f}.")


def _save_map(client: Client, info: Json, out: Path, island: Island | None, origin: str) -> None:
    label = report.label(info["pollutant"])
    terminal.say(f"The map of {origin}{label}, {info['cells']:,} cells", "bold")
    for format in ("png", "tif"):
        path = out / f"{info['model']}-{info['period']}-{info['grid']}.{format}"
        client.save_map(info["id"], path)
        terminal.say(str(path))
    if island:
        raster = open_raster(path)
        true_values = island.true_value(*raster.grid.centres(), pollutant=info["pollutant"])
        truth = score(true_values, raster.read(raster.grid.whole))
        terminal.say(f"Against the simulated true field: R² {truth.r2:.3f}, RMSE {truth.rmse:.2f}.")
