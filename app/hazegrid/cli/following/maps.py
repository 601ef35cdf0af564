"""Keeping a table's maps current, and deleting those that `follow` made and no longer wants."""

from datetime import datetime, timedelta

from hazegrid.cli.datasets.dataset import LoadStep
from hazegrid.cli.datasets.sending import is_final
from hazegrid.cli.following.rounds import Round, log, tolerating
from hazegrid.cli.following.state import Maps, Pending
from hazegrid.cli.options import read_settings
from hazegrid.client import Json, ServiceError
from hazegrid.science.time.periods import Period, expand
from hazegrid.workflows.serving.age import steps, written_out

_GRACE = timedelta(minutes=15)
"""A page that has just been opened may still ask for a map by its id."""


class MapKeeper:
    """Makes one table's maps that are missing or stale, in one round."""

    def __init__(self, round: Round, step: LoadStep) -> None:
        self._round, self._step, self._client = round, step, round.client
        self._kept = round.state.maps.setdefault(step.key, Maps())
        self._december_before = read_settings().december_before

    def run(self) -> None:
        """Bring the table's maps up to date."""
        kept, fields, asked = self._kept, self._step.fields, str(self._step.fields["period"])
        if kept.pending:
            self._finish(kept.pending, may_fail=True)
        manifest = self._client.describe_version(str(fields["model"]))
        if steps(asked):
            periods = self._follow_latest(asked, manifest["version"], manifest["horizon"] or 0)
        elif self._outdated(periods := self._labels(asked), manifest["version"]):
            self._make(asked)
        kept.ids = {each: kept.ids[each] for each in periods if each in kept.ids}
        kept.refused = {each: kept.refused[each] for each in periods if each in kept.refused}

    def _follow_latest(self, asked: str, version: int, horizon: int) -> list[str]:
        """Make the periods in order, since an index rests on the earlier ones. Return them."""
        model, readings = self._step.fields["model"], self._step.fields.get("readings")
        # Any place will do, since one without an estimate is still told the period.
        label = self._client.predict(model, "latest", 0, 0, readings=readings)["period"]
        newest = Period.parse(label, self._december_before)
        if asked == "latest":
            keep = self._step.keep or newest.traits.index_periods
            asked = f"latest-{keep - 1}..latest+{horizon}"
        periods = expand([written_out(asked, newest)], self._december_before)
        earlier = [str(each) for each in periods if each.ordinal < newest.ordinal]
        coming = [str(each) for each in periods if each.ordinal > newest.ordinal]
        self._hand_over_forecasts(label)
        if outdated := self._outdated(earlier, version):
            self._make(f"{outdated[0]}..{outdated[-1]}", may_fail=True)
        if newest in periods and self._outdated([label], version):
            self._make(label)
        if self._outdated(coming, version):
            self._kept.issued = label
            self._make(f"{coming[0]}..{coming[-1]}", issued=label)
        return list(map(str, periods))

    def _hand_over_forecasts(self, newest: str) -> None:
        """Leave those of an earlier issue time to the service, which keeps them for some days."""
        kept = self._kept
        if kept.issued and kept.issued != newest:
            for period in [each for each in kept.ids if each > kept.issued]:
                self._round.state.own_maps.pop(kept.ids.pop(period), None)
            kept.issued = None

    def _labels(self, period: str) -> list[str]:
        return list(map(str, expand([period], self._december_before)))

    def _outdated(self, periods: list[str], version: int) -> list[str]:
        outdated = []
        for period in periods:
            if self._kept.refused.get(period) == self._round.state.count():
                continue
            made = self._described(self._kept.ids.get(period))
            if not made or made["stale"] or made["version"] != version:
                outdated.append(period)
        return outdated

    def _described(self, map_id: str | None) -> Json | None:
        with tolerating(404):
            return self._client.describe_map(map_id) if map_id else None
        return None

    def _make(self, period: str, may_fail: bool = False, **more: str) -> None:
        body = self._step.fields | {"period": period} | more
        self._kept.pending = Pending(path="/v1/maps", body=body)
        self._finish(self._kept.pending, may_fail)

    def _finish(self, pending: Pending, may_fail: bool) -> None:
        round, kept, asked = self._round, self._kept, pending.body["period"]
        try:
            made = self._client.wait(job := round.job_of(pending))
        except ServiceError as error:
            if not is_final(error):
                raise
            kept.pending = None
            if may_fail and error.problem["status"] == 422 and ".." in asked:
                self._refuse(self._labels(asked))
            round.save()
            if may_fail and error.problem["status"] in (409, 422):
                return
            raise
        for period, map_id in made["maps"].items():
            if kept.ids.get(period) != map_id and self._is_new(map_id, job):
                round.state.own_maps[map_id] = None
            kept.ids[period] = map_id
            kept.refused.pop(period, None)
        self._refuse(list(made["refused"]))
        kept.pending = None
        round.save()
        if made["computed"]:
            issued = pending.body.get("issued")
            what = f"{asked}, forecast at {issued}" if issued else asked
            log(f"{self._step.label}: {what}: {made['computed']} made")

    def _refuse(self, periods: list[str]) -> None:
        for period in periods:
            self._kept.refused[period] = self._round.state.count()
            self._kept.ids.pop(period, None)

    def _is_new(self, map_id: str, job: Json) -> bool:
        """Return whether the job made the map. An older one is someone else's to delete."""
        if not (made := self._described(map_id)):
            return False
        return datetime.fromisoformat(made["created"]) >= datetime.fromisoformat(job["created"])


def delete_unwanted(round: Round) -> None:
    """Delete the maps that `follow` made, some time after they were replaced or left behind."""
    state = round.state
    wanted = {map_id for each in state.maps.values() for map_id in each.ids.values()}
    for map_id, since in list(state.own_maps.items()):
        state.own_maps[map_id] = since = None if map_id in wanted else since or round.now
        if since and round.now - since >= _GRACE:
            with tolerating(404):
                round.client.delete(f"/v1/maps/{map_id}")
            del state.own_maps[map_id]
