"""`hazegrid flags`."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice, takewhile
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from hazegrid.cli import report, terminal
from hazegrid.cli.options import AsJson, Pollutant, print_json, service

app = typer.Typer(help="List doubtful readings, and rule them bad or good.", no_args_is_help=True)

Station = Annotated[str, Argument(help="The station's id.")]
Period = Annotated[str, Argument(help="A period, an hour, or a range of either.")]
Verdict = Literal["bad", "good", "exceptional"]


@app.command("list")
def list_flags(
    station: str | None = Option(None, help="A station's id."),
    period: str | None = Option(None, help="A period, an hour, or a range."),
    verdict: Verdict | None = None,
    model: str | None = Option(None, help="List what this version leaves out."),
    limit: int = Option(100, min=1),
    pollutant: Pollutant = "pm25",
    as_json: AsJson = False,
) -> None:
    """List admins' rulings, and the flags of the quality checks."""
    with service(as_json) as client:
        flags = client.flags(station, period, verdict, pollutant, model)
        shown = list(islice(flags, limit))
        more = next(flags, None)
    pollutant = shown[0]["pollutant"] if shown else pollutant
    print_json(shown) if as_json else _show(shown, pollutant)
    if more:
        terminal.say(f"These are the first {limit:,}. Raise --limit for the rest.", "yellow")


@app.command()
def rule(
    station: Station,
    period: Period,
    verdict: Verdict,
    note: str | None = Option(None, help="Why, for those who come later."),
    alone: bool = Option(
        False, "--alone", help="Only the period's own value, not those inside it."
    ),
    overrule: bool = Option(False, "--overrule", help="Let good win over narrower rulings of bad."),
    pollutant: Pollutant = "pm25",
    as_json: AsJson = False,
) -> None:
    """Rule a station's readings bad or good, which wins over the checks, or mark an event."""
    with service(as_json) as client:
        reach = {"alone": alone, "overrule": overrule}
        flag = client.rule(station, period, verdict, note, pollutant, **reach)
    if as_json:
        print_json(flag)
        return
    _show([flag], pollutant)
    if old := flag["replaced"]:
        terminal.say(f"It replaces ruling {old['id']}, which said {old['verdict']}.", "yellow")
    for each in flag["overrides"]:
        how = "overrides" if each["wholly"] else "partly overrides"
        terminal.say(f"It {how} ruling {each['id']}, on {each['period']}.", "yellow")


@app.command()
def undo(
    station: str | None = Argument(None, help="The station's id."),
    period: str | None = Argument(None, help="Undo all its rulings inside this."),
    ruling: int | None = Option(None, min=1, help="Undo only this ruling."),
    pollutant: Pollutant = "pm25",
) -> None:
    """Remove one ruling, or all of a station's rulings inside a period."""
    if ruling and not station:
        with service() as client:
            client.undo_ruling(ruling)
        terminal.say(f"Ruling {ruling} is undone.")
        return
    if ruling or not (station and period):
        raise typer.BadParameter("Give either --ruling, or a station and a period.")
    with service() as client:
        flags = partial(client.flags, station, period, pollutant=pollutant)
        before = list(takewhile(lambda flag: flag["id"], flags()))
        client.undo_rulings(station, period, pollutant)
        kept = {flag["id"] for flag in takewhile(lambda flag: flag["id"], flags())}
    for flag in (each for each in before if each["id"] not in kept):
        terminal.say(f"Ruling {flag['id']} is undone: {flag['period']} {flag['verdict']}.")


def _show(items: Sequence[Mapping[str, Any]], pollutant: str) -> None:
    """Print a table of flags and rulings, and then what limits each ruling."""
    id_header, rows = ["Ruling"] * any(flag["id"] for flag in items), []
    for flag in items:
        where = [flag["id"] or ""] * len(id_header) + [flag["station_id"], flag["period"]]
        said = flag["source"], flag["verdict"] or "none", flag["reason"], flag["note"] or ""
        rows.append([*where, *said, terminal.figure(flag[pollutant], ".1f")])
    headers = ["Station", "Period", "By", "Verdict", "Reason", "Note", report.label(pollutant)]
    terminal.table("Flags", id_header + headers, rows, text_columns=6 + len(id_header))
    for flag in items:
        if flag["alone"]:
            terminal.say(f"Ruling {flag['id']} is on {flag['period']} alone.")
        for winner in flag["overridden_by"]:
            how = "overridden" if winner["wholly"] else "partly overridden"
            terminal.say(f"Ruling {flag['id']} is {how} by ruling {winner['id']}.", "yellow")
