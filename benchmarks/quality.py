"""The quality checks on real networks: `python -m benchmarks.quality` prints the manual's table."""

import numpy as np

from hazegrid.science.pollutants import POLLUTANTS
from hazegrid.science.quality.checks import Finding
from tests import networks

_INJECTED = 2000
_PEAK = 250
_HEADERS = ["Network", "Readings", "Flagged", "Unconfirmed", "Peaks", "Peaks flagged"]
_HEADERS += ["985s caught", "Tenfold caught", "Tenfold, further out"]


def panels():
    smoke, california = map(networks.of_folder, ["episodes/northwest_2015", "sensors/california"])
    yield "North-west fires, hourly", smoke
    yield "North-west fires, daily", smoke.by_day(-7)
    monitors = networks.monitors(california, "sensors/california")
    yield "California fires, daily", california.only(monitors)
    yield "Beijing, hourly", networks.of_folder("forecasts/beijing")
    for name in networks.DAILY:
        label = "Southeastern US" if name == "southeast_us" else name.title()
        yield f"{label}{' (PM10)' * (name in networks.PM10_ONLY)}, daily", networks.daily(name)
    for name in networks.ANNUAL:
        yield f"{name.title()}, annual", networks.annual(name)
    for name, pollutant in POLLUTANTS.items():
        if name in ("pm10", "no2", "o3"):
            yield f"China ({pollutant.label}), daily", networks.daily("china", name)
        for day in networks.HOURLY:
            yield f"China ({pollutant.label}), {day[:4]}-01-01, hourly", networks.hourly(day, name)


def main():
    print("| " + " | ".join(_HEADERS) + " |\n" + "|---" * len(_HEADERS) + "|")
    for label, panel in panels():
        findings, count = panel.findings(), np.isfinite(panel.values).sum()
        flagged = findings > Finding.UNCONFIRMED
        peaks = (panel.values > _PEAK) & (panel.rules.never_flat is None)
        rounds = min(-(-_INJECTED // max(count // 200, 1)), 400)
        shares = [
            panel.caught(lambda _: 985, rounds) if panel.rules.codes else np.nan,
            panel.caught(lambda v: 10 * v, rounds),
            panel.caught(lambda v: 10 * v, rounds, (25, 50), Finding.UNCONFIRMED),
        ]
        cells = [label, f"{count:,}", flagged.sum(), (findings == Finding.UNCONFIRMED).sum()]
        cells += [f"{peaks.sum():,}", (flagged & peaks).sum()] if peaks.any() else ["", ""]
        cells += ["" if np.isnan(share) else f"{share:.1%}" for share in shares]
        print("| " + " | ".join(map(str, cells)) + " |")
    gross = networks.gross_hours_of_antwerp()
    print(f"\nAntwerp: {(gross > Finding.UNCONFIRMED).sum()} of {len(gross)} gross hours caught")


if __name__ == "__main__":
    main()
