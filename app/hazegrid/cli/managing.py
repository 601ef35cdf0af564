"""The commands that import, train, promote and look after jobs."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hazegrid.cli import options, report_imports, report_scores, terminal
from hazegrid.cli.fields import body_fields, pairs, parameters
from hazegrid.cli.options import (
    AsJson,
    Fields,
    Model,
    Pollutant,
    listed,
    print_json,
    service,
)

app = typer.Typer()

Periods = Annotated[list[str], Option("--period", help="Periods and ranges, with commas.")]
Covariates = Annotated[
    list[str] | None,
    Option(
        "--covariates",
        help="With commas: layers, stations' attributes such as 'road_*' or '*,!type', or from "
        "features, such as roads.length_100_300m.",
    ),
]
Params = Annotated[
    list[str] | None, Option("--param", metavar="NAME=VALUE", help="A parameter of the kind.")
]
Stations = Annotated[
    list[str] | None,
    Option(
        "--stations",
        metavar="NAME=VALUES",
        help="Use only some: by regions, region, bbox, ids, exclude, or an attribute's name. "
        "low_cost=true adds the low-cost sensors.",
    ),
]
Horizon = Annotated[
    int | None, Option(help="Forecast so many periods ahead: up to 7 days or 72 hours. 0 for none.")
]
Upload = Annotated[
    str, Argument(help="stations, observations, layers, regions, features or interpolated.")
]


def _model_fields(covariates: Covariates, params: Params, stations: Stations) -> dict[str, Any]:
    fields = {"covariates": listed(covariates), "params": parameters(params)}
    return fields | {"stations": options.station_filter(stations)}


@app.command("import")
def import_files(
    what: Upload,
    files: Annotated[list[Path], Argument(exists=True, dir_okay=False)],
    fields: Fields = None,
    dry_run: bool = Option(False, "--dry-run", help="Preview, and store nothing."),
    as_json: AsJson = False,
) -> None:
    """Import files. A layer's files are sent together, and other files one by one."""
    form = pairs(fields) | ({"dry_run": True} if dry_run else {})
    groups = [files] if what == "layers" else [[file] for file in files]
    with service(as_json) as client:
        for group in groups:
            result = client.import_files(what, *group, **form)
            print_json(result) if as_json else report_imports.imported(group[0].name, result)


@app.command()
def grid(
    name: str,
    resolution: str = Option(help="A cell's side: 0.1 for degrees, or 10km."),
    mask: str | None = Option(None, help="The region set to cover."),
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Define a grid for maps."""
    request = {"name": name, "mask": mask, "resolution": resolution}
    with service(as_json) as client:
        made = client.post("/v1/grids", **request | body_fields(client, "/v1/grids", fields))
    size = "{name}: {width} × {height} cells in {crs}".format(**made)
    print_json(made) if as_json else typer.echo(size)


@app.command()
def train(
    name: str,
    periods: Periods,
    kind: str | None = Option(None, help="By default auto, or idw if that must be."),
    pollutant: Pollutant = "pm25",
    covariates: Covariates = None,
    categorical: Annotated[
        list[str] | None, Option(help="The attributes whose numbers are codes of classes.")
    ] = None,
    stations: Stations = None,
    proxies: Annotated[
        list[str] | None, typer.Option(help="Other pollutants that inform it, such as pm10.")
    ] = None,
    horizon: Horizon = None,
    params: Params = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Train a model's next version, and show its scores."""
    request = {"kind": kind, "pollutant": pollutant} | _model_fields(covariates, params, stations)
    request |= {"proxies": listed(proxies) or None, "categorical": listed(categorical) or None}
    request |= {"horizon": horizon}
    with service(as_json) as client:
        request |= body_fields(client, "/v1/models/{name}/versions", fields)
        trained = client.train(name, listed(periods), **request)
        print_json(trained) if as_json else report_scores.trained(client, [dict(trained)])


@app.command()
def retrain(
    name: str,
    last: int | None = Option(None, help="Train on the newest so many periods."),
    promote: bool = Option(
        False, "--promote", help="If it wins on new readings, at places left out."
    ),
    horizon: Horizon = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Train again with the production version's settings, if there are new data."""
    request = {"last": last, "promote": promote, "horizon": horizon, "reuse": True}
    with service(as_json) as client:
        request |= body_fields(client, "/v1/models/{name}/retrain", fields)
        trained = client.retrain(name, **request)
        print_json(trained) if as_json else report_scores.trained(client, [trained])
    if trained["promotion"] and not as_json:
        terminal.say(trained["promotion"]["message"])


@app.command()
def check(model: Model, fields: Fields = None, as_json: AsJson = False) -> None:
    """Score a version on readings that it never saw."""
    with service(as_json) as client:
        route = "/v1/models/{name}/versions/{version}/check"
        result = client.check(model, **body_fields(client, route, fields))
    print_json(result) if as_json else report_scores.checked(result)


@app.command()
def compare(
    kinds: list[str],
    periods: Periods,
    pollutant: Pollutant = "pm25",
    covariates: Covariates = None,
    stations: Stations = None,
    params: Params = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Score model kinds on identical folds."""
    request = {"pollutant": pollutant} | _model_fields(covariates, params, stations)
    with service(as_json) as client:
        request |= body_fields(client, "/v1/analyses/comparison", fields)
        result = client.compare(listed(kinds), listed(periods), **request)
    print_json(result) if as_json else report_scores.comparison(result)


@app.command()
def promote(
    name: str,
    version: int,
    alias: str = "production",
    if_better: bool = Option(
        False, "--if-better", help="Only if it wins on readings that neither saw."
    ),
    as_json: AsJson = False,
) -> None:
    """Serve this version under the model's name. `rollback` undoes that."""
    with service(as_json) as client:
        result = (client.promote_if_better if if_better else client.promote)(name, version, alias)
    outcome = result.get("message", f"{name}@{alias} is now version {version}.")
    print_json(result) if as_json else typer.echo(outcome)


@app.command()
def jobs(
    cancel: str | None = Option(None, metavar="ID", help="Cancel this job."),
    status: str | None = Option(None, help="Such as running or failed."),
    limit: int = Option(20, min=1),
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or cancel one."""
    from hazegrid.client.transport import segment

    with service(as_json) as client:
        if cancel:
            records = [client.delete(f"/v1/jobs/{segment(cancel)}")]
        else:
            records = list(islice(client.items("/v1/jobs", status=status, limit=limit), limit))
    print_json(records) if as_json else _show_jobs(records)


def _show_jobs(items: list[dict[str, Any]]) -> None:
    """Print a table of jobs."""
    rows = []
    for job in items:
        message = job["error"]["detail"] if job["error"] else job["message"]
        rows.append([job["id"], job["kind"], job["status"], message, f"{job['progress']:.0%}"])
    terminal.table("Jobs", ["Id", "Kind", "Status", "Message", "Done"], rows, text_columns=4)
