import sys

import pytest

from tests.soak.rounds import STREAMS, VICTIMS, soak


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, children outlive a killed service")
def test_nothing_acknowledged_is_lost_when_each_part_is_killed(tmp_path):
    *_, counts = soak(tmp_path, kills=len(VICTIMS), seed=0)
    assert all(counts[f"killed: {victim}"] == 1 for victim in VICTIMS)
    assert all(counts[f"{stream.__name__.lower()}: done"] for stream in STREAMS)
