"""A monitor's air quality index, from its readings alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from hazegrid.causes import Reason
from hazegrid.science import standards
from hazegrid.science.arrays import Floats
from hazegrid.science.pollutants import POLLUTANTS, UNIT, USUAL_CELSIUS, PollutantName, Quantity
from hazegrid.science.standards.indexes import INDEXES, IndexId, Rule
from hazegrid.science.time.periods import Period, in_order
from hazegrid.store.database import Connection
from hazegrid.store.network import stations
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.checked_readings import DayRule
from hazegrid.workflows.catalogue.temperatures import at_celsius
from hazegrid.workflows.serving.indexes import described

_SENSOR = Reason(
    "A low-cost sensor's readings are not corrected, so they have no index.", "uncorrected_sensor"
)


def fields(
    connection: Connection,
    pollutant: PollutantName,
    index_id: IndexId,
    asked: Sequence[tuple[str, str]],
    station_id: str | None,
) -> list[dict[str, Any]]:
    """Return `nowcast` and the fields of `Indexed`, for each pair of a station and a period.

    Readings that a check or an admin has set aside do not count.
    """
    index, found = INDEXES[index_id], list[dict[str, Any]]([{}] * len(asked))
    periods = {label: Period.parse(label) for label in {label for _, label in asked}}
    rules = {label: index.rule_for(pollutant, period) for label, period in periods.items()}
    sensors = set(stations.ids_of_kind(connection, True))
    for rule in {id(rule): rule for rule in rules.values()}.values():
        numbers = [n for n, (_, label) in enumerate(asked) if rules[label] is rule]
        pairs = [(asked[n][0], periods[asked[n][1]].ordinal) for n in numbers]
        read = in_order(p for n, r in rules.items() if r is rule for p in rule.window(periods[n]))
        rows = checked_readings.of_one_or_all(
            connection, pollutant, read, station_id, False, day_rule(rule)
        )
        at = pl.DataFrame(pairs, ["station_id", "ordinal"], orient="row")
        table, quantity = windows(rule, rows, at)
        about = described(index, rule, table, quantity, "usable reading")
        average = rule.scale.average
        nowcasts = average.of(table).round(8) if average.weights == "nowcast" else None
        for column, n in enumerate(numbers):
            aqi, reason = about["aqi"][column], about["aqi_reason"][column]
            if asked[n][0] in sensors:
                aqi, reason = None, _SENSOR
            why = {"aqi_reason": reason, "aqi_reason_type": reason and reason.cause}
            found[n] = about | {"aqi": aqi} | why
            if nowcasts is not None:
                found[n]["nowcast"] = aqi and float(nowcasts[column])
    return found


def day_rule(rule: Rule) -> DayRule:
    """Return how hours form the day that an index is of."""
    if not rule.day_of:
        return DayRule()
    standard = standards.find(rule.day_of, rule.pollutant)
    return DayRule(standard.standard_time, standard.windows)


def windows(rule: Rule, rows: pl.DataFrame, at: pl.DataFrame) -> tuple[Floats, Quantity]:
    """Return the arguments of `Rule.values`, with a column for each row of `at`.

    Both tables have station_id and ordinal. `rows` also has value and celsius.
    """
    celsius = rule.reference_celsius
    if celsius is None and POLLUTANTS[rule.pollutant].is_gas and rule.scale.unit != UNIT:
        celsius = USUAL_CELSIUS
    known, key = rows.select(*at.columns, at_celsius("value", celsius)), at.columns
    earlier = (at.with_columns(pl.col("ordinal") - back) for back in range(rule.periods))
    table = [e.join(known, key, "left", maintain_order="left")["value"].to_numpy() for e in earlier]
    return np.array(table, float), Quantity(pollutant=rule.pollutant, reference_celsius=celsius)
