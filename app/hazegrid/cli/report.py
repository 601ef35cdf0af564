"""Estimates, maps and their warnings, for people to read.

The modules `report*` import little, since every command imports them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hazegrid.cli import terminal
from hazegrid.cli.terminal import figure

if TYPE_CHECKING:
    from hazegrid.client import Client, Json


def label(pollutant: Any) -> str:
    """Return a pollutant's name for people."""
    from hazegrid.science.pollutants import POLLUTANTS

    return POLLUTANTS[pollutant].label


def cohort(client: Client, result: Json, out: Path | None) -> None:
    """Print what a cohort's exposure leaves out, and with `out` how much it has."""
    warnings(f"{count:,} passed over: {reason}" for reason, count in result["passed_over"].items())
    if count := result["without_windows"]:
        terminal.say(f"People who have no window, and so no row: {count:,}", "yellow")
    noun = {"person": "people", "window": "windows", "day": "days"}[result["row"]]
    for each in result["models"]:
        if len(result["models"]) > 1:
            terminal.say("{column} ({unit}), from {model}@{version}".format(**each), "bold")
        version_warnings(client, each)
        warnings(_cohort_warnings(each, noun.capitalize()))
        if out:
            count = f"{each['estimated']:,} of {result['rows']:,}"
            terminal.say(f"{count} {noun} have an estimate: {out}")


def _cohort_warnings(model: Json, rows: str) -> Iterator[str]:
    """Yield what one model left out of a cohort's exposure. `rows` says what a row is."""
    for period, cause in model["refused_periods"].items():
        yield f"No estimates for {period}: {cause}"
    if count := model["short_spans"]:
        yield (
            f"{rows} whose span is shorter than the model's period, and whose estimate is of whole "
            f"periods: {count:,}"
        )
    for cause, count in model["uncovered"].items():
        yield f"{rows} with uncovered days ({cause.replace('_', ' ')}): {count:,}"
    if count := model["without_readings"]:
        yield f"{rows} with an estimate for a day that has no readings: {count:,}"


def _readings_notice(readings: str, changed: bool | None) -> None:
    trained = readings == "trained"
    text = f"From {'the readings as they were at training' if trained else 'current readings'}."
    if changed:
        text += " The version's training inputs have changed since it was fitted; "
        text += "this leaves out the changes." if trained else "only retraining renews the fit."
    terminal.say(text, "yellow" if changed else None)


def age(answer: Json) -> None:
    """Print how long ago the period or the issue time ended, if it was asked for by `latest`."""
    if "period_end" not in answer:
        return
    hours = (datetime.now(UTC) - datetime.fromisoformat(answer["period_end"])) / timedelta(hours=1)
    span = f"{hours:.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
    issued = answer["issued"]
    text = f"{issued or 'The period'} " + (
        f"ended {span} ago." if hours > 0 else "has not ended yet."
    )
    if answer["overdue"]:
        outcome = "the forecast is old" if issued else "this does not show the air now"
        text += f" Newer ones are overdue, so {outcome}."
    terminal.say(text, "yellow" if answer["overdue"] else None)


def time_notices(answer: Json, periods: Iterable[Json]) -> None:
    """Print the issue time if any of an answer's periods is a forecast, and the answer's age."""
    if issued := next(filter(None, (each["issued"] for each in periods)), None):
        warnings([f"The forecast is from what was known at the end of {issued}."])
    age(answer | {"issued": issued})


def of_each_model(answer: Json) -> list[Json]:
    """Return each model's answer, whether one model was asked or several."""
    return list(answer["models"].values()) if "models" in answer else [answer]


def warnings(sentences: Iterable[str]) -> None:
    """Print each distinct warning once."""
    for sentence in dict.fromkeys(sentences):
        terminal.say(sentence, "yellow")


def version_warnings(client: Client, answer: Json) -> None:
    """Print the warnings of the version that gave the answer."""
    warnings(client.describe_version("{model}@{version}".format(**answer))["warnings"])


def maps(described: Sequence[Json]) -> None:
    """Print the maps' periods and ids."""
    rows = [[each["period"], each["id"], _forecast_remark(each)] for each in described]
    headers = ["Period", "Id"] + ["Remarks"] * any(each["lead"] for each in described)
    terminal.table("Maps", headers, [row[: len(headers)] for row in rows], len(headers))


def map_notices(maps: Sequence[Json]) -> None:
    """Print which readings the maps used, their warnings, and if any is stale or provisional."""
    fresh = [info for info in maps if not info["stale"]]
    for readings in sorted({info["readings"] for info in fresh}):
        _readings_notice(readings, fresh[0]["training_inputs_changed"])
    states = ((info, state) for info in maps for state in ("stale", "provisional") if info[state])
    warnings(f"The map of {info['period']} is {state}." for info, state in states)
    warnings(sentence for info in maps for sentence in info["warnings"])


def estimates(result: Json) -> None:
    """Print the estimate at a point, or a series of them."""

    def remarks(step: Json) -> str:
        flags = {
            "outside the area of applicability": step["applicable"] is False,
            "provisional": step["provisional"],
            f"without {', '.join(step['absent_covariates'])}": step["absent_covariates"],
        }
        index = "{category} ({value})".format(**step["aqi"]) if step.get("aqi") else None
        said = index or step.get("aqi_reason"), *(text for text, holds in flags.items() if holds)
        return step["reason"] or ", ".join(filter(None, [_forecast_remark(step), *said]))

    digits = ".4f" if result["unit"] in ("ppm", "mg/m³") else ".1f"
    steps, names = result.get("items", [result]), (result["pollutant"], "lower", "upper")
    rows = [[s["period"], *(figure(s[name], digits) for name in names), remarks(s)] for s in steps]
    version = f"{result['model']}@{result['version']}"
    title = f"{version}, in {result['unit']}, with {result['level']:.0%} intervals"
    terminal.table(title, ["Period", label(result["pollutant"]), "Lower", "Upper", "Remarks"], rows)
    time_notices(result, steps)
    for readings in sorted({step["readings"] for step in steps} - {None}):
        _readings_notice(readings, result["training_inputs_changed"])


def lead_in_words(lead: int, period: str) -> str:
    """Return a lead with its unit, such as "2 days"."""
    from hazegrid.science.time.periods import Period

    return f"{lead} {Period.parse(period).length}{'s' * (lead != 1)}"


def _forecast_remark(answer: Json) -> str:
    """Return the words that mark an estimate or a map as a forecast; "" if it is none."""
    lead = answer["lead"]
    return f"forecast, {lead_in_words(lead, answer['period'])} ahead" if lead else ""
