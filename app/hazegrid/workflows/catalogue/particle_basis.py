"""The basis of China's particles: the standard state until August 2018, and then the air's own.

The standard state is 273 K and 101.325 kPa (GB 3095-2012, clause 3.14, and its amendment). A model
that ends before the change keeps the reported values. Any other is on the ambient basis.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from hazegrid.errors import Invalid, listing
from hazegrid.science.pollutants import CHINA_25_CELSIUS_SINCE as CHANGE
from hazegrid.science.pollutants import POLLUTANTS, PollutantName
from hazegrid.science.time.periods import Period
from hazegrid.store.database import Connection
from hazegrid.store.models.manifest import Basis
from hazegrid.store.network import ambient_factors
from hazegrid.workflows.catalogue import checked_readings
from hazegrid.workflows.catalogue.network import KEY, Network

FIRST_AMBIENT_MONTH = Period.containing(CHANGE, "month")
_NOTES: dict[Basis, str] = {
    "standard": "Its particles are at 273 K and 101.325 kPa, as China reported them until August "
    "2018. The same air reads lower since.",
    "ambient": "Its particles from before September 2018 were converted from 273 K and 101.325 kPa "
    "to the air's own conditions, so they are lower than China reported them.",
}

_OTHER = "its particles are on another basis than the version's"
_BEIJING_TIME = timedelta(hours=8)
_CHANGED = (
    "China reported particles at 273 K and 101.325 kPa until August 2018, and at the air's own "
    "conditions since, which reads about 6% lower at sea level and far lower in the mountains."
)
_CONVERT = (
    "Upload layers of temperature and surface pressure, and name them in POST "
    "/v1/observations/ambient."
)
REFUSAL = f"{_CHANGED} {_CONVERT} Then train one version on periods from both sides."


def _days_by_month(period: Period) -> Counter[int]:
    if period.length == "hour":
        return Counter([Period.at(period.start + _BEIJING_TIME, "month").ordinal])
    return Counter({month.ordinal: len(month.days & period.days) for month in period.each_month})


def reported_in(period: Period) -> Basis:
    """Return the basis that China reported the end of a period on."""
    return "standard" if max(_days_by_month(period)) < FIRST_AMBIENT_MONTH.ordinal else "ambient"


def began_before(period: Period) -> bool:
    """Return whether any of a period lies before the change."""
    return min(_days_by_month(period)) < FIRST_AMBIENT_MONTH.ordinal


def concerned(
    connection: Connection, pollutant: PollutantName, station_ids: Sequence[str]
) -> list[str]:
    """Return those of some stations whose basis changed."""
    if POLLUTANTS[pollutant].is_gas:
        return []
    marked = ambient_factors.marked(connection)["station_id"]
    return sorted(set(marked).intersection(station_ids)) if len(marked) else []


def on_one_basis(
    connection: Connection,
    pollutant: PollutantName,
    network: Network,
    periods: Sequence[Period],
    last: Period,
) -> Network:
    """Put a network's periods on the basis of a model whose training ends with `last`.

    A value that cannot be converted is flagged.
    """
    months = _months(periods, reported_in(last))
    if months.is_empty() or not (
        ids := concerned(connection, pollutant, network.checked_station_ids)
    ):
        return network
    ordinals = months["month"].unique().sort()
    parts = network.only(ids).table.select(*KEY, "value").join(months, "ordinal")
    on, weight = ["station_id", "month"], pl.col("days")
    if len(periods[0].months) > 1:  # winters are both denser and dirtier
        monthly = checked_readings.rolled_up(
            connection,
            pollutant,
            [Period("month", n) for n in ordinals],
            tuple(network.checked_station_ids),
        )
        parts = parts.join(monthly.select("station_id", month="ordinal", level="value"), on, "left")
        weight *= pl.coalesce("level", "value").clip(1)
    parts = parts.join(ambient_factors.of_months(connection, ordinals.to_list()), on, "left")
    factor = pl.when("is_other").then("factor").otherwise(1)
    factors = parts.group_by(KEY).agg(
        factor=((weight * factor).sum() / weight.sum()).round(6), lacks=factor.has_nulls()
    )
    table = network.table.join(factors, KEY, "left", maintain_order="left")
    lacks = pl.col("lacks").fill_null(False) & pl.col("value").is_not_null()
    table = table.with_columns(
        value=pl.when(~lacks).then(pl.col("value") * pl.col("factor").fill_null(1)),
        status=pl.when(lacks).then(pl.lit("flagged")).otherwise("status"),
        set_aside=pl.when(lacks).then(pl.col("set_aside").clip(1)).otherwise("set_aside"),
        reason=pl.when(lacks).then(pl.lit(_OTHER)).otherwise("reason"),
        reading=pl.when(lacks).then("value").otherwise("reading"),
    )
    return Network(table.drop("factor", "lacks"))


def _months(periods: Sequence[Period], basis: Basis) -> pl.DataFrame:
    """Return the months of each period that was reported on the other basis, wholly or partly."""
    rows = [
        (period.ordinal, month, days, (month < FIRST_AMBIENT_MONTH.ordinal) == (basis == "ambient"))
        for period in periods
        if (began_before(period) if basis == "ambient" else reported_in(period) == "ambient")
        for month, days in _days_by_month(period).items()
    ]
    schema = dict.fromkeys(["ordinal", "month", "days"], pl.Int64) | {"is_other": pl.Boolean}
    return pl.DataFrame(rows, schema, orient="row")


def for_training(
    connection: Connection, pollutant: PollutantName, network: Network, periods: Sequence[Period]
) -> tuple[Network, Basis | None, list[str]]:
    """Return a network on one basis, that basis, and what a version must say of it; or refuse."""
    if not (ids := concerned(connection, pollutant, network.checked_station_ids)):
        return network, None, []
    basis, earlier = reported_in(periods[-1]), list(filter(began_before, periods))
    network = on_one_basis(connection, pollutant, network, periods, periods[-1])
    if (left := network.table.filter(reason=_OTHER)).height:
        raise Invalid(
            f"The periods span a change of basis. {_CHANGED} {_CONVERT} Or train on one side of "
            f"the change. Not converted: {listing(left['period'].unique().sort(), 3)}, at "
            f"{listing(left['station_id'].unique().sort(), 3)}."
        )
    if not earlier:
        return network, basis, []
    notes = [_NOTES[basis]]
    if basis == "ambient" and (others := set(network.of(earlier).station_ids).difference(ids)):
        notes.append(
            f"Stations without the attribute `{ambient_factors.ATTRIBUTE}` were not converted: "
            f"{listing(sorted(others))}."
        )
    return network, basis, notes


def check_period(network: Network, period: Period, last: Period) -> None:
    """Refuse a period whose network's values are mostly on another basis than a model's."""
    if (network.table["reason"] == _OTHER).sum() > network.rows.height:
        advice = REFUSAL if reported_in(last) == "standard" else f"{_CHANGED} {_CONVERT}"
        raise Invalid(
            f"The readings of {period} are on another basis than the version. {advice}",
            cause="other_basis",
        )
