"""Versions' scores, for people to read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hazegrid.cli import report, terminal
from hazegrid.cli.terminal import figure

if TYPE_CHECKING:
    from hazegrid.client import Client, Json

_ERRORS = {"RMSE": "rmse", "MAE": "mae", "Bias": "bias"}
_BASELINES = {"persistence": "Persistence", "recent_mean": "Recent mean", "raw_layer": "Raw layer"}


def trained(client: Client, versions: Sequence[Json], origin: str = "") -> None:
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
        _forecast_skill(name, manifest, origin)
    report.warnings(notes)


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
    report.warnings(f"Not {period}: {cause}" for period, cause in result["refused"].items())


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


def _forecast_skill(name: str, manifest: Json, origin: str) -> None:
    """Print the replay's error at some leads, beside that of simpler forecasts."""
    if not (replay := manifest["forecasts"]) or not (by_lead := replay["by_lead"]):
        return
    if len(by_lead) > 7:
        *earlier, last = by_lead
        by_lead = [*(e for e in earlier if e["lead"] in (1, 3, 6, 12, 24, 48)), last]
    names = [each for each in _BASELINES if by_lead[0]["at_stations"][each]]
    rows = [
        [
            report.lead_in_words(each["lead"], manifest["periods"][0]),
            figure((scores := each["at_stations"])["rmse"]),
            *(figure(scores[baseline]["rmse"]) for baseline in names),
            figure(scores["coverage"], ".0%"),
            figure(each["held_out"] and each["held_out"]["rmse"]),
        ]
        for each in by_lead
    ]
    headers = ["Lead", "Forecast", *map(_BASELINES.__getitem__, names), "In 90% interval"]
    title = f"RMSE of {name}'s replayed forecasts, at {origin}stations (µg/m³)"
    terminal.table(title, [*headers, "At held-out stations"], rows)
