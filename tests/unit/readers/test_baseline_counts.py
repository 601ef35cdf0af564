import pytest

from hazegrid.errors import Invalid
from hazegrid.readers.baselines import read_baselines
from hazegrid.readers.tables.table import TableOptions


def rates(folder, deaths, delimiter=";", **options):
    rows = [
        ("age", "deaths", "population"),
        *zip(("25-59", "60+"), deaths, ["2000000"] * 2, strict=True),
    ]
    (folder / "table").write_text("".join(delimiter.join(row) + "\n" for row in rows))
    return [
        row.rate * 2e6 for row in read_baselines(folder / "table", TableOptions(**options), [])[0]
    ]


@pytest.mark.parametrize("delimiter", [";", "\t", ","])
def test_a_point_in_a_count_is_not_taken_for_a_fraction_without_evidence(tmp_path, delimiter):
    with pytest.raises(Invalid, match="may be thousands or a fraction"):
        rates(tmp_path, ["980", "18.400"], delimiter)
    assert rates(tmp_path, ["980", "18.400"], delimiter, decimal=",") == pytest.approx([980, 18400])
    assert rates(tmp_path, ["980.5", "18.400"], delimiter) == pytest.approx([980.5, 18.4])
    assert rates(tmp_path, ["980", "18400"], delimiter) == pytest.approx([980, 18400])
