"""Small helpers for the tests of importing tables."""

import io
import zipfile
from pathlib import Path

import openpyxl

from hazegrid.store.tables import POLLUTANT_NUMBERS
from tests.harness import csv

READINGS, STATIONS = "/v1/observations/import", "/v1/stations/import"
FAULTS = Path(__file__).parent / "faults"
"""Files with invented values, in the layouts that users bring."""

# µg/m³ in one ppb, from the ideal gas at 101.325 kPa: 24.4654 litres a mole at 25 °C.
AT_25 = {"no2": 1.88043, "o3": 1.96188, "so2": 2.61855, "co": 1.14489}


def add_stations(service, *ids, **attributes):
    columns = {name: [value] * len(ids) for name, value in attributes.items()}
    lon = [100 + n / 100 for n in range(len(ids))]
    service.upload(STATIONS, csv(station_id=ids, lon=lon, lat=[30] * len(ids), **columns))


def values(service, period, pollutant="pm25"):
    """The stations' own figures, which no quality check has changed."""
    query = {"period": period, "pollutant": pollutant, "limit": 100_000}
    items = service.get("/v1/observations", **query)["items"]
    return {item["station_id"]: item["reported"] for item in items}


def stored(service, pollutant):
    """The rows of both tables: station, period or UTC time, value and reference temperature."""
    return service.sql(
        "SELECT station_id, at, value, celsius FROM stations JOIN ("
        " SELECT station, pollutant, period AS at, value, celsius FROM readings UNION ALL"
        " SELECT station, pollutant, to_char(to_timestamp(instant) AT TIME ZONE 'UTC',"
        " 'YYYY-MM-DD HH24:MI'), value, celsius FROM hourly_readings"
        ") r USING (station) WHERE pollutant = %s ORDER BY 1, 2",
        POLLUTANT_NUMBERS[pollutant],
    )


def reasons(result):
    return " | ".join(f"{each['count']} {each['reason']}" for each in result["reasons"])


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
