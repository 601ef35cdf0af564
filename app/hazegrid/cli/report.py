"""Results, for people to read."""

from collections.abc import Sequence

from hazegrid.cli import terminal
from hazegrid.cli.terminal import figure
from hazegrid.client.client import Client, Json


def scores(client: Client, trained: Sequence[Json], of: str = "") -> None:
    rows, notes = [], []
    for each in trained:
        model, version = each["model"], each["version"]
        manifest = client.get(f"/v1/models/{model}/versions/{version}")
        rows += [
            [
                f"{model}@{version}",
                result["attribute"] or result["scheme"],
                f"{result['n']:,}",
                figure(result["r2"], ".3f"),
                *(figure(result[name]) for name in ("rmse", "mae", "bias")),
                figure(result["idw"]["rmse"]),
                figure(result["coverage"], ".0%"),
            ]
            for result in manifest["validation"]
        ]
        notes += [f"{model}@{version}: {warning}" for warning in manifest["warnings"]]
        production = client.get(f"/v1/models/{model}")["aliases"].get("production")
        if production != version:
            notes.append(
                f"{model} still means version {production}. To serve version {version}, "
                f"PUT /v1/models/{model}/aliases/production."
            )
    if rows:
        headers = [
            "Version",
            "Held out",
            "Rows",
            "R²",
            "RMSE",
            "MAE",
            "Bias",
            "idw RMSE",
            "In 90% interval",
        ]
        terminal.table(f"Scores on held-out {of}readings (µg/m³)", headers, rows, text_columns=2)
    for note in notes:
        terminal.say(note, "yellow")


def _with_interval(part: Json, name: str) -> str:
    interval = part[f"{name}_interval"]
    doubt = f" ({100 * interval[0]:.0f} to {100 * interval[1]:.0f})" if interval else ""
    return figure(part[name], ".0%") + doubt


def exceedance(result: Json, of: str = "") -> None:
    rows = [
        [
            part["name"],
            figure(part["mean"], ".1f"),
            _with_interval(part, "area_share_above"),
            figure(part["coverage"], ".1%"),
            figure(part["population"], ",.0f"),
            _with_interval(part, "population_share_above"),
            figure(part["population_weighted_mean"], ".1f"),
        ]
        for part in [*result["regions"], result["total"] | {"name": "Total"}]
    ]
    standard = f" ({result['standard']})" if result["standard"] else ""
    terminal.table(
        f"Exceedance of {result['threshold']:g} µg/m³{standard} by {of}PM2.5 in "
        f"{result['period']}, with {result['level']:.0%} intervals",
        ["Region", "Mean", "Area above", "Coverage", "People", "People above", "People's mean"],
        rows,
    )
