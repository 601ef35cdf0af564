"""The commands that ask for estimates."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hazegrid.cli import report, report_regions, terminal
from hazegrid.cli.fields import body_fields, pairs
from hazegrid.cli.options import AsJson, Existing, Fields, Model, Unit, print_json, service

app = typer.Typer()

_PERIOD = "A period, a range, or latest. latest+1 is a forecast."
Period = Annotated[str, Option(help=_PERIOD)]
Issued = Annotated[
    str | None, Option(help="A period, or latest. The periods after it are forecasts from then.")
]
Table = Annotated[Path, Option(dir_okay=False, help="The file to write: CSV, or .parquet.")]
Standard = Annotated[str | None, Option(help="Such as who-2021-it1.")]
Threshold = Annotated[float | None, Option(help="In µg/m³, if no standard.")]
Regions = Annotated[str | None, Option(help="A region set.")]
Population = Annotated[str | None, Option(help="A variable that holds people.")]
Windows = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="A table of named windows, or of dates.")
]
Baselines = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="A table of rates and people.")
]
Covariates = Annotated[
    list[str] | None,
    Option("--covariate", metavar="NAME=VALUE", help="The place's own value of a covariate."),
]
_OUT = "Save as .tif, .nc, .csv, .png, .pdf or .svg. A range adds each period to the name."


@app.command()
def predict(
    model: Annotated[str, Argument(help="A model, or one for each pollutant with commas.")],
    file: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="Places, and perhaps their times.")
    ] = None,
    period: Annotated[str | None, Option(help=_PERIOD)] = None,
    lon: float | None = None,
    lat: float | None = None,
    out: Annotated[
        Path | None, Option(dir_okay=False, help="For a file: CSV, or .parquet.")
    ] = None,
    mean: bool = Option(False, "--mean", help="Add the time-weighted mean of the file's track."),
    issued: Issued = None,
    covariates: Covariates = None,
    unit: Unit = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the concentration at a place, or at each row of a file, with its interval."""
    stated = {name: value for name, value in {"issued": issued, "unit": unit}.items() if value}
    asked: dict[str, Any] = stated | pairs(fields)
    if twice := sorted(asked.keys() & {"period", "lon", "lat"}):
        raise typer.BadParameter(f"The command takes `{twice[0]}` itself. Give it only there.")
    if file:
        if lon is not None or lat is not None or covariates:
            raise typer.BadParameter("A file has --lon, --lat and --covariate as its columns.")
        if out and out.exists() and out.samefile(file):
            raise typer.BadParameter("--out would overwrite the file of places.")
        _predict_rows(model, file, period, {"mean": mean} | asked, out, as_json)
        return
    if period is None or lon is None or lat is None:
        raise typer.BadParameter("Give --period, --lon and --lat, or a file of places.")
    if out or mean:
        raise typer.BadParameter("--out and --mean need a file of places.")
    with service(as_json) as client:
        ask = client.series if ".." in period or "," in period else client.predict
        asked = {"covariates": pairs(covariates)} | asked
        result: dict[str, Any] = dict(ask(model, period, lon, lat, **asked))
        if as_json:
            print_json(result)
            return
        for each in report.of_each_model(result):
            report.estimates(each)
            report.version_warnings(client, each)
        if "models" in result:
            _report_overall(result)


def _report_overall(result: dict[str, Any]) -> None:
    report.warnings(result["refused"].values())
    steps, rows = result.get("items", [result]), []
    for step in (step for step in steps if "aqi" in step):
        index = "{category} ({value})".format(**step["aqi"]) if step["aqi"] else step["aqi_reason"]
        leading = filter(None, [step["dominant"], *step["tied"]])
        rows.append([step["period"], index, ", ".join(map(report.label, leading))])
    if rows:
        terminal.table(steps[0]["aqi_basis"], ["Period", "Index", "Dominant"], rows, text_columns=3)


def _predict_rows(
    model: str,
    file: Path,
    period: str | None,
    fields: dict[str, Any],
    out: Path | None,
    as_json: bool,
) -> None:
    from hazegrid.cli import tables_of_points

    with service(as_json or not out) as client:  # the rows then have the output to themselves
        answer, rows = tables_of_points.predict(client, model, file, period, fields)
        if out or not as_json:
            tables_of_points.save(rows, out)
        for remark in tables_of_points.remarks(answer):
            terminal.say(remark)
        report.time_notices(answer, tables_of_points.forecasts(answer).values())
        for each in report.of_each_model(answer):
            report.version_warnings(client, each)
    if as_json:
        print_json(answer)


@app.command()
def cohort(
    model: Annotated[str, Argument(help="A model, or several with commas.")],
    file: Existing,
    out: Table,
    windows: Windows = None,
    relative_to: str | None = Option(
        None, help="The column of dates that windows are counted from."
    ),
    until: str | None = Option(None, help="The column of dates at which windows are cut."),
    weeks: str | None = Option(None, help="Such as 1..40."),
    lags: str | None = Option(None, help="Such as 0..7."),
    trimesters: bool = Option(False, "--trimesters", help="Needs --until."),
    offsets: str | None = Option(None, help="Other windows in days, such as before=-90..-1."),
    person_days: bool = Option(False, "--person-days", help="A row for each day, and no means."),
    unit: Unit = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Estimate each person's exposure, from a file of addresses."""
    if out.exists() and any(out.samefile(each) for each in (file, windows) if each):
        raise typer.BadParameter("--out would overwrite the cohort file.")
    request: dict[str, Any] = {"unit": unit, "relative_to": relative_to, "until": until}
    request |= {"weeks": weeks, "lags": lags, "trimesters": trimesters, "offsets": offsets}
    request |= {"person_days": person_days} | pairs(fields)
    with service(as_json) as client:
        result = client.cohort(model, file, out, windows, **request)
        report.cohort(client, result, None if as_json else out)
    if as_json:
        print_json(result)


@app.command("map")
def make_map(
    model: Model,
    period: Period,
    grid: Annotated[str, Option()],
    issued: Issued = None,
    out: Annotated[Path | None, Option(help=_OUT)] = None,
    stack: Annotated[
        Path | None, Option(help="Save a range as .nc, .zip for Zarr, or .png, .pdf or .svg.")
    ] = None,
    figure: Annotated[
        list[str] | None, Option(help="A figure's setting, such as width_mm=90 or caption=false.")
    ] = None,
    unit: Unit = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Make a map, or one for each period of a range."""
    from hazegrid.client.client import STACK_FORMATS

    if stack and (".." not in period or stack.suffix[1:].lower() not in STACK_FORMATS):
        raise typer.BadParameter(
            "--stack needs a range of periods, and a file in .nc, .zip, .png, .pdf or .svg."
        )
    layout = pairs(figure)
    with service(as_json) as client:
        request = {"issued": issued} | body_fields(client, "/v1/maps", fields)
        result = client.make_map(model, period, grid, **request)
        if stack and result["stack"]:
            client.save_stack(result["stack"], stack, unit=unit, **layout)
        if out:
            for label, map_id in result["maps"].items():
                path = out.with_stem(f"{out.stem}-{label}") if ".." in period else out
                client.save_map(map_id, path, unit, **layout)
        described = [client.describe_map(map_id) for map_id in result["maps"].values()]
    report.warnings(f"No map for {span}: {why}" for span, why in result["refused_ranges"].items())
    print_json(result) if as_json else report.maps(described)
    if result["stack"] and not as_json:
        terminal.say(f"The stack is {result['stack']}.")
    report.age(dict(result))
    report.map_notices(described)


@app.command()
def exceedance(
    map_id: str,
    standard: Standard = None,
    threshold: Threshold = None,
    regions: Regions = None,
    population: Population = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Show a map's area and people above a limit."""
    query = {"standard": standard, "threshold": threshold}
    query |= {"regions": regions, "population": population}
    with service(as_json) as client:
        result = client.exceedance(map_id, **query | pairs(fields))
    print_json(result) if as_json else report_regions.exceedance(dict(result))


@app.command()
def regional_series(
    stack_id: str,
    out: Table,
    regions: Regions = None,
    population: Population = None,
    standard: Standard = None,
    threshold: Threshold = None,
    fields: Fields = None,
) -> None:
    """Save a row for each region and each period of a stack."""
    query = {"standard": standard, "threshold": threshold}
    query |= {"regions": regions, "population": population}
    with service() as client:
        client.save_regional_series(stack_id, out, **query | pairs(fields))


@app.command()
def deaths(
    map_id: str,
    population: Population = None,
    regions: Regions = None,
    baseline_rate: float | None = Option(None, help="Deaths a person and year."),
    baselines: Baselines = None,
    risk: str | None = Option(None, help="log_linear, log_linear_2020 or gemm."),
    standard: Standard = None,
    threshold: Threshold = None,
    fields: Fields = None,
    as_json: AsJson = False,
) -> None:
    """Show a year's attributable deaths, and those that meeting a limit would avoid."""
    query = {"population": population, "regions": regions, "baseline_rate": baseline_rate}
    query |= {"risk": risk, "standard": standard, "threshold": threshold}
    with service(as_json) as client:
        result = client.deaths(map_id, baselines, **query | pairs(fields))
    print_json(result) if as_json else report_regions.deaths(result, has_table=bool(baselines))
