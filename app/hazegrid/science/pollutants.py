"""The pollutants. Elsewhere in the code, a concentration is a `value`, always in µg/m³.

The mass of a gas in a cubic metre depends on the air's temperature and pressure, so agencies
report it at reference conditions. All use 101.325 kPa, and they differ in the temperature.
Particles are reported as they are in the air. China's were not, until its change in 2018.
"""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from hazegrid.errors import Invalid

PollutantName = Literal["pm25", "pm10", "no2", "o3", "so2", "co"]
UnitName = Literal["µg/m³", "mg/m³", "ppb", "ppm"]
Celsius = Literal[0, 20, 25]
"""A reference temperature."""

UNIT: UnitName = "µg/m³"
REFERENCE_KPA = 101.325
USUAL_CELSIUS: Celsius = 25
"""It converts between ppb and mass where no source states a temperature."""

_GAS_CONSTANT = 8.314462618  # J / (mol K)
_ZERO_CELSIUS = 273.15


class GasChecks(NamedTuple):
    """How the quality checks allow for a gas, which can differ many times over within a town.

    Traffic raises NO2 and CO at the kerb, and a plume raises SO2 at one station. Exhaust destroys
    ozone, so a hill reads far more than the town below. `CheckSettings` describes the numbers.
    """

    plausible_hour: float
    plausible_day: float
    low_ratio: float
    never_flat: float
    is_coarse: bool = False
    """Whether it is some 30 times the others, and often reported in steps of 100 µg/m³."""


@dataclass(frozen=True)
class Pollutant:
    name: PollutantName
    """The key of its values in the API, in files and in a map's bands."""
    label: str
    """For people to read."""
    valid_range: tuple[float, float]
    """A reading outside it cannot be real. It starts below zero, since instruments are noisy."""
    usual_range: tuple[float, float]
    """A station's air does not stay outside it for hours, even in smoke or near a volcano."""
    band_edges: tuple[float, ...]
    """The usual bands of an exceedance, which follow the standards' limits."""
    long_term_colours: tuple[float, ...]
    """Where a year's map changes colour. The steps widen, to show clean and polluted air alike."""
    short_term_colours: tuple[float, ...]
    """The same for a shorter period's map."""
    cf_standard_name: str
    spellings: str
    """A pattern for its whole name, in a header without case, spaces and punctuation."""
    mentions: str
    """A pattern for its name among the words of a title or a header."""
    aqs_codes: str
    """A pattern for its parameter codes in the EPA's Air Quality System."""
    molar_mass: float | None = None
    """In g/mol. Particles have none."""
    daily_metric: Literal["mean", "highest 8-hour mean"] = "mean"
    """What a day's value is. A longer period's value is the mean of its days' values."""
    stated_unit: UnitName = UNIT
    stated_step: float = 1
    """The unit of mass in which standards and indexes give it, and their precision in that."""
    gas_checks: GasChecks | None = None
    travels_far: bool = False
    """Whether one episode can reach a whole region."""
    lowest_level: float = 0.2
    """If a whole file of a gas is below this and states no unit, it is not in µg/m³."""
    has_background: bool = False
    """Whether even the cleanest air has plenty of it, so that one tiny value shows a false unit."""

    @property
    def is_gas(self) -> bool:
        return self.molar_mass is not None

    @property
    def is_of_eight_hours(self) -> bool:
        return self.daily_metric != "mean"

    def meaning(self, length: str) -> str:
        """Say what the value for a period of this length is, such as "the mean of each year"."""
        if length == "hour":
            return "the mean of each hour"
        if not self.is_of_eight_hours or length == "day":
            return f"the {self.daily_metric} of each {length}"
        return f"each {length}'s mean of its days' {self.daily_metric}s"

    def micrograms_per(self, unit: UnitName, celsius: Celsius | None = None) -> float:
        """Return the µg/m³ in one of `unit`, at a reference temperature (25 °C if None)."""
        if unit in ("µg/m³", "mg/m³"):
            return 1 if unit == "µg/m³" else 1000
        if self.molar_mass is None:
            raise Invalid(f"{self.label} is no gas, so it has no value in {unit}. Use {UNIT}.")
        kelvin = _ZERO_CELSIUS + (USUAL_CELSIUS if celsius is None else celsius)
        litres_a_mole = _GAS_CONSTANT * kelvin / REFERENCE_KPA
        return self.molar_mass / litres_a_mole * (1 if unit == "ppb" else 1000)


def reference_factor(source: Celsius | None, target: Celsius | None) -> float:
    """Return what turns µg/m³ at one reference temperature into µg/m³ at another.

    It is 1 if either is not stated.
    """
    if source is None or target is None:
        return 1.0
    return (_ZERO_CELSIUS + source) / (_ZERO_CELSIUS + target)


CHINA_25_CELSIUS_SINCE = date(2018, 9, 1)
"""Before this day, China reported gases at 0 °C."""

PM25 = Pollutant(
    "pm25",
    "PM2.5",
    valid_range=(-50, 50_000),
    usual_range=(0, 5000),
    band_edges=(5, 10, 15, 25, 35, 50, 75),
    long_term_colours=(0, 5, 10, 15, 25, 35, 50, 75, 100, 150),
    short_term_colours=(0, 10, 20, 35, 50, 75, 115, 150, 250, 500),
    cf_standard_name="mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air",
    spellings="(?:pm|mp)2p?5|细颗粒物|細懸浮微粒",
    mentions="(pm|mp) ?2[ ,p]?5|细颗粒物",
    aqs_codes="88101|88502",
    travels_far=True,
)
PM10 = Pollutant(
    "pm10",
    "PM10",
    valid_range=(-50, 100_000),
    usual_range=(0, 10_000),
    band_edges=(15, 20, 30, 40, 50, 70, 100, 150),
    long_term_colours=(0, 10, 20, 30, 50, 70, 100, 150, 200, 300),
    short_term_colours=(0, 20, 35, 50, 100, 150, 250, 350, 500, 1000),
    cf_standard_name="mass_concentration_of_pm10_ambient_aerosol_particles_in_air",
    spellings="(?:pm|mp)10|可吸入颗粒物",
    mentions="(pm|mp) ?10|可吸入颗粒物",
    aqs_codes="81102|85101",
)
NO2 = Pollutant(
    "no2",
    "NO2",
    valid_range=(-50, 10_000),
    usual_range=(0.05, 2000),
    band_edges=(10, 20, 25, 30, 40, 50, 80),
    long_term_colours=(0, 5, 10, 15, 20, 30, 40, 50, 70, 100),
    short_term_colours=(0, 10, 20, 30, 40, 60, 80, 120, 200, 400),
    cf_standard_name="mass_concentration_of_nitrogen_dioxide_in_air",
    molar_mass=46.0055,
    spellings="no2|nitrogendioxide|stickstoffdioxid|二氧化氮",
    mentions="no2|nitrogen dioxide|二氧化氮",
    aqs_codes="42602",
    gas_checks=GasChecks(plausible_hour=150, plausible_day=80, low_ratio=10, never_flat=5),
)
O3 = Pollutant(
    "o3",
    "O3",
    valid_range=(-50, 5000),
    usual_range=(0.15, 1000),
    band_edges=(60, 70, 100, 120, 160),
    long_term_colours=(0, 40, 50, 60, 70, 80, 90, 100, 120, 160),
    short_term_colours=(0, 40, 60, 80, 100, 120, 160, 200, 260, 400),
    cf_standard_name="mass_concentration_of_ozone_in_air",
    molar_mass=47.9982,
    daily_metric="highest 8-hour mean",
    spellings="o3|ozon[eo]?|臭氧",
    mentions="o3|ozon[eo]?|臭氧",
    aqs_codes="44201",
    gas_checks=GasChecks(plausible_hour=130, plausible_day=130, low_ratio=20, never_flat=10),
)
SO2 = Pollutant(
    "so2",
    "SO2",
    valid_range=(-50, 100_000),
    usual_range=(0, 10_000),
    band_edges=(10, 20, 40, 50, 60, 125, 150),
    long_term_colours=(0, 2, 5, 10, 15, 20, 30, 40, 60, 100),
    short_term_colours=(0, 5, 10, 20, 40, 80, 125, 200, 350, 800),
    cf_standard_name="mass_concentration_of_sulfur_dioxide_in_air",
    molar_mass=64.064,
    spellings="so2|sul(?:ph|f)urdioxide|schwefeldioxid|二氧化硫",
    mentions="so2|sul(ph|f)ur dioxide|二氧化硫",
    aqs_codes="42401",
    gas_checks=GasChecks(plausible_hour=500, plausible_day=125, low_ratio=20, never_flat=10),
)
CO = Pollutant(
    "co",
    "CO",
    valid_range=(-2000, 500_000),
    usual_range=(10, 80_000),
    band_edges=(250, 500, 1000, 2000, 4000, 7000),
    long_term_colours=(0, 200, 300, 400, 600, 800, 1000, 1500, 2000, 3000),
    short_term_colours=(0, 250, 500, 750, 1000, 1500, 2000, 4000, 7000, 15_000),
    cf_standard_name="mass_concentration_of_carbon_monoxide_in_air",
    molar_mass=28.0101,
    spellings="co|carbonmonoxide|kohlenmonoxid|一氧化碳",
    mentions="(?-i:CO)|^co|carbon monoxide|一氧化碳",
    aqs_codes="42101",
    stated_unit="mg/m³",
    stated_step=0.1,
    lowest_level=20,
    has_background=True,
    gas_checks=GasChecks(
        plausible_hour=5000, plausible_day=2500, low_ratio=10, never_flat=600, is_coarse=True
    ),
)

POLLUTANTS: dict[PollutantName, Pollutant] = {
    pollutant.name: pollutant for pollutant in (PM25, PM10, NO2, O3, SO2, CO)
}


class Quantity(BaseModel):
    """What a set of concentrations is of, and how they are stated."""

    pollutant: PollutantName = "pm25"
    unit: UnitName = UNIT
    reference_celsius: Celsius | None = Field(
        None,
        description="The temperature, at 101.325 kPa, that a gas's mass is stated for. Null for "
        "particles, and where the readings state none: 25 °C then converts to ppb.",
    )

    @property
    def quantity(self) -> dict[str, Any]:
        """These fields alone, for an answer that repeats them."""
        return {name: getattr(self, name) for name in Quantity.model_fields}

    @property
    def label(self) -> str:
        return POLLUTANTS[self.pollutant].label

    @property
    def long_label(self) -> str:
        """The label, and the daily metric where that is not the mean."""
        metric = POLLUTANTS[self.pollutant].daily_metric
        return self.label if metric == "mean" else f"{self.label}, daily {metric}"

    def micrograms_per(self, unit: UnitName) -> float:
        """Return the µg/m³ in one of `unit`, at these reference conditions."""
        return POLLUTANTS[self.pollutant].micrograms_per(unit, self.reference_celsius)
