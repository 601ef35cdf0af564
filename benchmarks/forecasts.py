"""Forecasts on the real networks of ../shared, in periods after their training.

    python -m benchmarks.forecasts

It runs a service of its own under build/, and rewrites its tables in docs/reference/validation.md.
"""

import shutil

from benchmarks.validation.study import publish, table
from tests import forecast_networks as networks
from tests.harness import ROOT, Service

HEADERS = ["Data", "Lead", "Persistence", "Hazegrid", "In the 90% intervals"]
# Eleven has no factor in common with the hours of a day, or of a week.
EVERY = {"day": 1, "hour": 11}


def _rows(what, length, rows):
    for lead, (rmse, persistence, held) in networks.scores(rows).items():
        ahead = f"{lead} {length}{'s' * (lead > 1)}"
        print(row := [what, ahead, f"{persistence:.3g}", f"{rmse:.3g}", f"{held:.1%}"], flush=True)
        yield row


def main():
    shutil.rmtree(home := ROOT / "build/forecasts", ignore_errors=True)
    home.parent.mkdir(exist_ok=True)
    scores = []
    with Service(home) as service:
        for what, case in networks.CASES.items():
            readings, length = case.load(service), "hour" if case.clock else "day"
            model = f"ahead@{case.train(service, 'ahead')['version']}"
            scores += _rows(what, length, case.replayed(service, model, readings, EVERY[length]))
            service.empty()
        scores += _rows("Italy, with CAMS", "day", networks.italy(service))
        service.empty()
        scores += _rows("The smoke of 2015", "day", smoke := networks.smoke(service))
    ours, persistence = networks.brier(smoke, 35)
    brier = (
        f"In that smoke, tomorrow's probability of passing 35 µg/m³ has a Brier score of\n"
        f"{ours:.3f}, where persistence has {persistence:.3f}.\n"
    )
    publish(
        ROOT / "docs/reference/validation.md", {"forecasts": table(HEADERS, scores), "brier": brier}
    )


if __name__ == "__main__":
    main()
