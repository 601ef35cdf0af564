from tests.hosts import Host
from tests.replay import Replay


def test_the_public_figures_stay_right_while_the_feed_misbehaves(service, tmp_path, monkeypatch):
    monkeypatch.setenv("HAZEGRID_CACHE", str(tmp_path / "cache"))
    with Host() as host:
        replay = Replay(
            service, host, tmp_path, "replay", history=24, hours=7, retrain=100, resolution=0.25
        )
        with replay.follower:
            for hour in range(replay.history - 1, replay.total):
                assert bool(replay.step(hour)) == host.down
                errors = replay.errors(replay.figures())
                assert errors.map < 0.2, hour
                assert errors.region < 0.1, hour
                assert abs(errors.at_bad_monitor) < 0.25, hour
            replay.check_against_a_clean_load()
