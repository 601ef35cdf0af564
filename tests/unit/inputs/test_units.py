import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.errors import Invalid
from hazegrid.science.exposure.population import is_density
from hazegrid.science.variables import units

SPELLINGS = {
    "ug m-3": [
        *("ug/m3", "µg·m⁻³", "µg/m³", "UG/M3", "ugm-3", "ugm3", "ug.m-3", "µg-m3", "㎍/㎥"),
        *("ug/m3 LC", "Micrograms/cubic meter (LC)", "Micrograms/cubic meter (25 C)", "mug/m3"),
        *("micrograms per cubic metre", "ug m**-3", "ug/m^3", "[ug/m3]", "微克/立方米", "ug_m3"),
        *("1e-9 kg m-3", "10^-6 g/m3", r"\mug/m^3", "ug / m3", "ug m^{-3}", "µg/m³".upper()),
        *("µg/Nm³", "ug/nm3", "ug Nm-3"),
    ],
    "mg m-3": ["mg/m³", "MG/M3", "Mg/m3", "mgm3"],
    "kg m-3": ["kg/(m^3)", "kg m**-3", "kgm-3"],
    "kg m-2 s-1": ["kg/(m^2 s)", "kg/(m^2*s)", "kg/m2/s", "kg m**-2 s**-1", "kgm-2s-1"],
    "m": ["m of water equivalent", "metres", "Meters", "gpm", "M"],
    "m s-1": ["m/s", "ms-1", "m s**-1", "meters per second", "m/sec"],
    "mm day-1": ["mm/day", "mm/d", "mmd-1", "mm per day"],
    "degC": ["°C", "C", "℃", "ºC", "degrees_Celsius", "degree_C", "Deg C", "celsius"],
    "degF": ["°F", "Degrees Fahrenheit"],
    "K": ["Kelvin", "degK", "k", "degrees_K"],
    "hPa": ["mb", "millibars", "hpa", "HPA"],
    "ppb": ["PPB", "ppbv", "ppbV", "Parts per billion", "nmol/mol", "nmol mol-1"],
    "ppm": ["Parts per million", "ppmv", "µmol/mol"],
    "km-2": ["persons/km2", "people per km2", "/km2", "Persons per square kilometer", "1/km^2"],
    "count": ["people", "persons", "inhabitants"],
    "1": ["-", "~", "(0 - 1)", "none", "Numeric", "dimensionless"],
    "%": ["percent"],
}


@pytest.mark.parametrize(("name", "spellings"), SPELLINGS.items())
def test_spellings_have_one_name(name, spellings):
    assert {text: units.named(text).name for text in spellings} == dict.fromkeys(spellings, name)


@pytest.mark.parametrize(
    ("value", "source", "target", "right"),
    [
        (1e-4, "kg m-2 s-1", "mm/day", 8.64),
        (8.64, "mm/day", "kg m-2 s-1", 1e-4),
        (3, "kg m-2", "mm", 3),
        (3, "kg m-2", "g m-2", 3000),
        (2e-8, "kg/(m^3)", "ug m-3", 20),
        (212, "degF", "degC", 100),
        (300, "K", "°C", 26.85),
        (0.04, "ppm", "ppb", 40),
        (4e-8, "mol mol-1", "ppb", 40),
        (0.01, "kg kg-1", "g/kg", 10),
        (0.5, "(0 - 1)", "%", 50),
        (1, "mol m-2", "1e15 molec/cm2", 60221.4076),
        (10, "knots", "km/h", 18.52),
        (2, "persons/ha", "km-2", 200),
        (3.6, "MJ m-2 h-1", "W m-2", 1000),
    ],
)
def test_conversions(value, source, target, right):
    converted = units.named(source).to(units.named(target), np.array(value))
    assert converted == pytest.approx(right, rel=1e-9)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[("kg kg-1", "ppb"), ("ppb", "ug m-3"), ("ppm", "%"), ("count", "1"), ("degree", "1")],
        *[("m2 s-2", "m"), ("mm", "mm/day"), ("g m-2", "mm"), ("mm/month", "mm/day")],
        *[("Mm-1", "km-1"), ("furlong", "m"), ("furlong", "chain"), ("speed", "m s-1")],
    ],
)
def test_other_quantities_are_not_converted(source, target):
    assert not units.named(source).converts_to(units.named(target))
    with pytest.raises(ValueError, match="cannot be converted"):
        units.named(source).to(units.named(target), np.ones(1))


@pytest.mark.parametrize(
    "text",
    [
        *("", " ", "AQI", "N/A", "ppbC", "m 3", "m//s", "(m", "m)", "()", "m/", "0 m", "1/0"),
        *("9**9**9**9", "m**9**9**9", "10^99^99", "m**999999999", "(" * 50 + "m", "m " * 10**5),
    ],
    ids=lambda text: text[:20],
)
def test_other_text_is_no_unit(text):
    assert units.known(text) is None


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"()/*^ -.019e%°", "**", "m", "kg", "degC", "10", "per"])))
def test_any_text_is_a_unit_that_converts_into_itself(parts):
    unit = units.named("".join(parts))
    assert unit.to(unit, np.array(7.0)) == pytest.approx(7)


def test_factors_are_to_micrograms_and_ppb():
    assert units.known("µg/m³") == units.MICROGRAMS
    assert [units.known(text).factor for text in ("mg/m3", "ppb", "ppm")] == [1000, 1, 1000]


def test_a_density_in_another_unit_is_not_read_as_people_per_km2():
    assert is_density("people", "persons/km2")
    with pytest.raises(Invalid, match="km-2"):
        is_density("people", "ha-1")


def test_the_api_starts_without_the_libraries_of_imports():
    code = "import sys, hazegrid.api.app; print({'pint', 'xarray', 'pyogrio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
