"""`hazegrid flags`."""

from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer

from hazegrid.cli.options import AsJson, Pollutant, print_json, service

app = typer.Typer(help="List doubtful readings, and rule them bad or good.", no_args_is_help=True)

Station = Annotated[str, typer.Argument(help="The station's id.")]
Period = Annotated[str, typer.Argument(help="A period, an hour, or a range of either.")]


class VerdictChoice(StrEnum):
    """What an admin may rule."""

    BAD = "bad"
    GOOD = "good"


@app.command("list")
def list_flags(
    station: Annotated[str | None, typer.Option(help="A station's id.")] = None,
    period: Annotated[str | None, typer.Option(help="A period, an hour, or a range.")] = None,
    verdict: VerdictChoice | None = None,
    model: Annotated[str | None, typer.Option(help="List what this version leaves out.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 100,
    pollutant: Pollutant = "pm25",
    as_json: AsJson = False,
) -> None:
    """List admins' rulings, and the flags of the quality checks."""
    from hazegrid.cli import report, terminal

    with service(as_json) as client:
        flags = client.flags(station, period, verdict.value if verdict else None, pollutant, model)
        shown = list(islice(flags, limit))
        more = next(flags, None)
    print_json(shown) if as_json else report.flags(
        shown, shown[0]["pollutant"] if shown else pollutant
    )
    if more:
        terminal.say(f"These are the first {limit:,}. Raise --limit for the rest.", "yellow")


@app.command()
def rule(
    station: Station,
    period: Period,
    verdict: VerdictChoice,
    note: Annotated[str | None, typer.Option(help="Why, for those who come later.")] = None,
    pollutant: Pollutant = "pm25",
    as_json: AsJson = False,
) -> None:
    """Rule a station's readings bad or good. A ruling wins over the checks."""
    from hazegrid.cli import report

    with service(as_json) as client:
        flag = client.rule(station, period, verdict.value, note, pollutant)
    print_json(flag) if as_json else report.flags([flag], pollutant)


@app.command()
def undo(station: Station, period: Period, pollutant: Pollutant = "pm25") -> None:
    """Remove the station's rulings inside the period. The checks then judge again."""
    from hazegrid.cli import terminal

    with service(as_json=False) as client:
        client.undo_rulings(station, period, pollutant)
    terminal.say(f"The rulings on {station} inside {period} are undone.")
