"""Results, for people to read. It imports little, since every command imports it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hazegrid.cli import forecasts, terminal
from hazegrid.cli.terminal import figure

if TYPE_CHECKING:
    from hazegrid.client import Client, Json

_ERRORS = {"RMSE": "rmse", "MAE": "mae", "Bias": "bias"}
_MOST_CHANGES = 50


def label(pollutant: Any) -> str:
    """Return a pollutant's name for people."""
    from hazegrid.science.pollutants import POLLUTANTS

    return POLLUTANTS[pollutant].label


def _held_out(scores: Json) -> str:
    return str(scores["attribute"] or scores["scheme"])


def _r2(scores: Json) -> str:
    within = scores["r2_within"]
    return figure(scores["r2"], ".3f") + ("" if within is None else f" ({within:.3f})")


def _score_cells(scores: Json) -> list[str]:
    return [f"{scores['n']:,}", _r2(scores), *(figure(scores[name]) for name in _ERRORS.values())]


def _score_table(
    title: str, headers: Sequence[str], rows: Sequence[Sequence[object]], scored: Iterable[Json]
) -> None:
    """Print a table whose column "R²" is from `_r2`, and explain the brackets if it has any."""
    within = any(scores["r2_within"] is not None for scores in scored)
    shown = ["R² (within)" if within and header == "R²" else header for header in headers]
    terminal.table(title, shown, rows, text_columns=1 + ("Held out" in headers))
    if within:
        terminal.say(
            "In brackets is R² within periods, which speaks for a map. The other R² also gives "
            "credit for telling clean periods from polluted ones."
        )


def _above_limits(title: str, scored: Sequence[tuple[str, Sequence[Json]]]) -> None:
    """Print each version's hits, misses and false alarms, at the limits that anything passes."""
    counts = "hits", "misses", "false_alarms"
    rows = [
        [
            name,
            f"{round(above['threshold'], 1):g}",
            *(f"{part[count]:,}" for count in counts),
            figure(part["hit_rate"], ".0%"),
            figure(part["false_alarm_ratio"], ".0%"),
            figure(part["critical_success_index"]),
        ]
        for version, limits in scored
        for above in limits
        if any(part[count] for part in filter(None, [above, above["idw"]]) for count in counts)
        for name, part in ((version, above), ("idw", above["idw"]))
        if part
    ]
    if rows:
        headers = ["By", "Limit", "Hits", "Misses", "False alarms", "Hit rate", "FAR", "CSI"]
        terminal.table(f"{title} (µg/m³)", headers, rows)
        terminal.say("FAR is the false alarm ratio, and CSI the critical success index.")


def _beside_monitors(title: str, scored: Sequence[tuple[str, Json]]) -> None:
    """Print what sensors and proxies gain, for each version's validation that has any."""
    names = {"without_colocated": "without colocated sensors", "monitors_alone": "monitors alone"}
    rows = [
        [
            version,
            _held_out(result),
            instruments,
            *(figure(part[name]) for name in _ERRORS.values()),
            figure(part["coverage"], ".0%"),
        ]
        for version, result in scored
        if result["monitors_alone"]
        for instruments, part in [("all", result), *((names[n], result[n]) for n in names)]
        if part
    ]
    if rows:
        headers = ["Version", "Held out", "Instruments", *_ERRORS, "In 90% interval"]
        terminal.table(f"{title} (µg/m³)", headers, rows, text_columns=3)


def scores(client: Client, versions: Sequence[Json], origin: str = "") -> None:
    """Print the versions' held-out scores and warnings. `origin` may be "simulated "."""
    rows, notes, scored, above, named, manifests = [], [], [], [], [], {}
    for each in versions:
        model, version = each["model"], each["version"]
        name, path = f"{model}@{version}", f"/v1/models/{model}/versions/{version}"
        manifest = manifests[name] = client.get(path)
        scored += manifest["validation"]
        for result in manifest["validation"]:
            named.append((name, result))
            beside = figure(result["idw"]["rmse"]), figure(result["coverage"], ".0%")
            rows.append([name, _held_out(result), *_score_cells(result), *beside])
        if reviewed := client.get(f"{path}/scores")["validation"]:
            hardest = max(reviewed, key=lambda result: result["rmse"] or 0)
            above.append((f"{name} ({_held_out(hardest)})", hardest["above_limits"]))
        notes += [f"{name}: {warning}" for warning in manifest["warnings"]]
        production = client.get(f"/v1/models/{model}")["aliases"].get("production")
        if production != version:
            notes.append(
                f"{model} still means version {production}. To serve version {version}, "
                f"run `hazegrid promote {model} {version}`."
            )
    if rows:
        headers = ["Version", "Held out", "Rows", "R²", *_ERRORS, "idw RMSE", "In 90% interval"]
        _score_table(f"Scores on held-out {origin}readings (µg/m³)", headers, rows, scored)
        _beside_monitors(f"With and without {origin}sensors or proxies, at monitors", named)
        _above_limits(f"Held-out {origin}readings above a limit", above)
    for name, manifest in manifests.items():
        forecasts.skill(name, manifest, origin)
    warnings(notes)


def checked(result: Json) -> None:
    """Print a version's scores on new readings, by period."""
    totals = result | {"period": "All"}, result["idw"] | {"period": "All, by idw"}
    parts: list[Json] = [*result["by_period"], *totals]
    rows = [[part["period"], *_score_cells(part)] for part in parts]
    version = f"{result['model']}@{result['version']}"
    title = f"{version} on readings that it never saw (µg/m³)"
    _score_table(title, ["Period", "Rows", "R²", *_ERRORS], rows, parts)
    terminal.say(f"In its 90% intervals: {figure(result['coverage'], '.0%')}")
    _above_limits("Those readings above a limit", [(version, result["above_limits"])])
    warnings(f"Not {period}: {cause}" for period, cause in result["refused"].items())


@dataclass(frozen=True)
class _Column:
    """A figure of each region, multiplied by `factor`."""

    header: str
    name: str
    digits: int
    factor: float = 1
    is_of_map: bool = False
    """Show the map's own figure, as is also done if the map has no draws."""

    def cell(self, part: Json) -> str:
        """Format one region's figure, with its interval if it has one."""

        def shown(value: float | None) -> str:
            return "-" if value is None else f"{value * self.factor:,.{self.digits}f}"

        if self.is_of_map or not (interval := part.get(f"{self.name}_interval")):
            return shown(part[self.name])
        return "{} ({} to {})".format(*map(shown, [part[f"{self.name}_expected"], *interval]))


def _regional_table(title: str, parts: Sequence[Json], *columns: _Column) -> None:
    rows = [[part["name"], *(column.cell(part) for column in columns)] for part in parts]
    terminal.table(title, ["Region", *(column.header for column in columns)], rows)


def deaths(result: Json, has_table: bool) -> None:
    """Print the attributable deaths, and those that meeting a limit would avoid, by region."""
    columns = [_Column("People", "population", 0), _Column("Attributable deaths", "deaths", 0)]
    if result["threshold"] is not None:
        columns.append(_Column(f"Avoided at {result['threshold']:g} µg/m³", "deaths_avoided", 0))
    # A region that the table leaves out is named in a warning, and must not seem empty.
    parts = [part for part in result["regions"] if part["population"] or not has_table]
    title = (
        f"Deaths in {result['period']} above {result['counterfactual']:g} µg/m³, with "
        f"{result['level']:.0%} intervals. The risk is from {result['relative_risk_source']}, "
        f"for the ages {result['ages_counted'] or result['relative_risk_ages']}."
    )
    _regional_table(title, [*parts, result["total"] | {"name": "Total"}], *columns)
    map_notices([result])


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


def exceedance(result: Json, origin: str = "") -> None:
    """Print the people and the area above a limit, by region."""
    total = result["total"] | {"name": "Total"}
    parts, drawn = [*result["regions"], total], total["mean_expected"] is not None
    standard = f" ({result['standard']})" if result["standard"] else ""
    terminal.say(
        f"\nExceedance of {result['threshold']:g} µg/m³{standard} by {origin}"
        f"{label(result['pollutant'])} in {result['period']}, "
        f"from {result['model']}@{result['version']}",
        "bold",
    )
    terminal.say(
        f"Each figure is the expected one, with its {result['level']:.0%} interval. "
        '"On the map" counts the map\'s own cells, which are smoother than the air.'
        if drawn
        else "The figures are the map's own, with no interval. The map is smoother than the air."
    )

    def show(title: str, above: _Column, *others: _Column) -> None:
        on_map = [replace(above, header="On the map", is_of_map=True)] if drawn else []
        _regional_table(title, parts, above, *on_map, *others)

    means = [_Column("Mean", "mean", 1)]
    if total["population"] is not None:
        is_many = total["population"] > 1e7
        unit, digits, factor = (", in millions", 2, 1e-6) if is_many else ("", 0, 1)
        show(
            f"People{unit}",
            _Column("People above", "population_above", digits, factor),
            _Column("Share above, %", "population_share_above", 0, 100),
            _Column("All people", "population", digits, factor),
        )
        means.append(_Column("People's mean", "population_weighted_mean", 1))
    show(
        "Area, and means in µg/m³",
        _Column("Area above, %", "area_share_above", 0, 100),
        *means,
        _Column("Coverage, %", "coverage", 1, 100),
        _Column("To a station, km", "nearest_station_km", 0),
    )
    map_notices([result])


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
    rows = [[each["period"], each["id"], forecasts.remark(each)] for each in described]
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


def flags(items: Sequence[Mapping[str, Any]], pollutant: str) -> None:
    """Print a table of flags and rulings, and then what limits each ruling."""
    id_header, rows = ["Ruling"] * any(flag["id"] for flag in items), []
    for flag in items:
        where = [flag["id"] or ""] * len(id_header) + [flag["station_id"], flag["period"]]
        said = flag["source"], flag["verdict"] or "none", flag["reason"], flag["note"] or ""
        rows.append([*where, *said, figure(flag[pollutant], ".1f")])
    headers = ["Station", "Period", "By", "Verdict", "Reason", "Note", label(pollutant)]
    terminal.table("Flags", id_header + headers, rows, text_columns=6 + len(id_header))
    for flag in items:
        if flag["alone"]:
            terminal.say(f"Ruling {flag['id']} is on {flag['period']} alone.")
        for winner in flag["overridden_by"]:
            how = "overridden" if winner["wholly"] else "partly overridden"
            terminal.say(f"Ruling {flag['id']} is {how} by ruling {winner['id']}.", "yellow")


def imported(name: str, result: Json) -> None:
    """Print what the import of one file did."""
    if preview := result.get("dry_run") and result.get("preview"):
        names = list(dict.fromkeys(name for row in preview for name in row))
        terminal.table("Preview", names, ([row.get(n, "") for n in names] for row in preview))
    stored = " (a dry run: nothing is stored)" if result.get("dry_run") else ""
    terminal.say(f"{name}: {counts(result)}{stored}")
    skipped(result)


def counts(result: Json) -> str:
    """Return a short text on what an import stored."""
    if "reasons" in result:
        names = ("inserted", "updated", "unchanged")
        return ", ".join(f"{result[n]:,} {n}" for n in names if result[n]) or "no row to store"
    for noun in ("regions", "features"):
        if noun in result:
            return f"{result[noun]:,} {noun}"
    several = f", {count} periods" if (count := len(result["periods"])) > 1 else ""
    return f"{result['width']} × {result['height']} cells{several}"


def skipped(result: Json) -> None:
    """Print what an import changed, each pollutant's counts, and what it left out."""
    changes = result.get("changes", [])
    for change in changes[:_MOST_CHANGES]:
        terminal.say(f"  {change['description']}", "yellow")
    if more := len(changes[_MOST_CHANGES:]):
        terminal.say(f"  And {more:,} more changes. `import --json` lists them.", "yellow")
    if "replaced" in result:
        terminal.say(f"  {result['message']}", "yellow" if result["replaced"] else "")
        return
    if len(pollutants := result.get("pollutants", {})) > 1:
        from hazegrid.science.pollutants import POLLUTANTS

        for name in filter(pollutants.get, POLLUTANTS):
            terminal.say(f"  {name}: {counts(pollutants[name])}")
    for move in result.get("moves", []):
        how = f"moved from {move['since']}" if move["since"] else "was corrected"
        said = f"  {move['station_id']} {how}, by {move['distance_km']:.1f} km"
        terminal.say(said + ": undone" * move["undone"], "yellow")
    for each in result.get("reasons", []):
        lines = ", ".join(map(str, each["lines"][:5]))
        where = ", ".join(filter(None, [each["file"], lines and f"lines {lines}"]))
        said = f"  {each['count']:,} skipped: {each['reason']}" + f" ({where})" * bool(where)
        terminal.say(said, "yellow")
    for each in result.get("passed_over", []):
        names = f" ({', '.join(each['names'][:5])})" * bool(each["names"])
        terminal.say(f"  {each['count']:,} passed over: {each['reason']}{names}")


def comparison(result: Json) -> None:
    """Print each kind's scores in a comparison."""
    named = [(row["name"], scores) for row in result["rows"] for scores in row["validation"]]
    rows = [[name, _held_out(s), _r2(s), figure(s["rmse"]), figure(s["mae"])] for name, s in named]
    headers, scored = ["Kind", "Held out", "R²", "RMSE", "MAE"], [scores for _, scores in named]
    title = f"On identical folds (µg/m³); the best is {result['best']}"
    _score_table(title, headers, rows, scored)
    if any(scores["scheme"] == "time" for scores in scored):
        terminal.say(
            "A kind that uses readings still has its neighbours' readings of the same period "
            "when it is held out by time. So those scores do not show how well it forecasts.",
            "yellow",
        )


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
        return step["reason"] or ", ".join(filter(None, [forecasts.remark(step), *said]))

    digits = ".4f" if result["unit"] in ("ppm", "mg/m³") else ".1f"
    steps, names = result.get("items", [result]), (result["pollutant"], "lower", "upper")
    rows = [[s["period"], *(figure(s[name], digits) for name in names), remarks(s)] for s in steps]
    version = f"{result['model']}@{result['version']}"
    title = f"{version}, in {result['unit']}, with {result['level']:.0%} intervals"
    terminal.table(title, ["Period", label(result["pollutant"]), "Lower", "Upper", "Remarks"], rows)
    time_notices(result, steps)
    for readings in sorted({step["readings"] for step in steps} - {None}):
        _readings_notice(readings, result["training_inputs_changed"])


def jobs(items: Sequence[Json]) -> None:
    """Print a table of jobs."""
    rows = []
    for job in items:
        message = job["error"]["detail"] if job["error"] else job["message"]
        rows.append([job["id"], job["kind"], job["status"], message, f"{job['progress']:.0%}"])
    terminal.table("Jobs", ["Id", "Kind", "Status", "Message", "Done"], rows, text_columns=4)
