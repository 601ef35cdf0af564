"""A map's figures by region, for people to read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hazegrid.cli import report, terminal

if TYPE_CHECKING:
    from hazegrid.client import Json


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


def exceedance(result: Json, origin: str = "") -> None:
    """Print the people and the area above a limit, by region."""
    total = result["total"] | {"name": "Total"}
    parts, drawn = [*result["regions"], total], total["mean_expected"] is not None
    standard = f" ({result['standard']})" if result["standard"] else ""
    terminal.say(
        f"\nExceedance of {result['threshold']:g} µg/m³{standard} by {origin}"
        f"{report.label(result['pollutant'])} in {result['period']}, "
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
    report.map_notices([result])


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
    report.map_notices([result])
