"""The kinds of job that a worker runs."""

from typing import Any

from hazegrid.jobs.handler import Handler
from hazegrid.workflows import (
    cell_days,
    check_aod,
    check_version,
    cohort,
    compare,
    derivations,
    import_features,
    import_layer,
    import_readings,
    import_regions,
    import_stations,
    interpolate_weather,
    make_map,
    promotion,
    retrain,
    screen,
    suggest_sites,
    train,
    transfer,
)

HANDLERS: list[Handler[Any]] = [
    import_stations.HANDLER,
    import_readings.HANDLER,
    import_layer.HANDLER,
    import_regions.HANDLER,
    import_features.HANDLER,
    derivations.HANDLER,
    interpolate_weather.HANDLER,
    check_aod.HANDLER,
    cohort.HANDLER,
    cell_days.HANDLER,
    train.HANDLER,
    retrain.HANDLER,
    check_version.HANDLER,
    promotion.HANDLER,
    transfer.HANDLER,
    make_map.HANDLER,
    screen.HANDLER,
    compare.COMPARISON,
    compare.SWEEP,
    compare.INFLUENCE,
    suggest_sites.HANDLER,
]
