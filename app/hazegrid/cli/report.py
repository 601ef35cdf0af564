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
        headers = ["Version", "Held out", "Rows", "R²", "RMSE", "MAE", "Bias", "idw RMSE"]
        terminal.table(f"Scores on held-out {of}readings (µg/m³)", headers, rows, text_columns=2)
    for note in notes:
        terminal.say(note, "yellow")


def exceedance(result: Json, of: str = "") -> None:
    rows = [
        [
            part["name"],
            figure(part["mean"], ".1f"),
            figure(part["area_share_above"], ".1%"),
            figure(part["coverage"], ".1%"),
            figure(part["population"], ",.0f"),
            figure(part["population_share_above"], ".1%"),
            figure(part["population_weighted_mean"], ".1f"),
        ]
        for part in [*result["regions"], result["total"] | {"name": "Total"}]
    ]
    standard = f" ({result['standard']})" if result["standard"] else ""
    terminal.table(
        f"Exceedance of {result['threshold']:g} µg/m³{standard} by {of}PM2.5 in {result['period']}",
        ["Region", "Mean", "Area above", "Coverage", "People", "People above", "People's mean"],
        rows,
    )
