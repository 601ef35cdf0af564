"""Adding, changing and deleting the rules that open alerts."""

from collections import Counter
from typing import Annotated, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from hazegrid import limits
from hazegrid.errors import Invalid, listing
from hazegrid.science.pollutants import UNIT
from hazegrid.science.standards.indexes import INDEXES, IndexId
from hazegrid.store import alert_rules, alerts
from hazegrid.store.alert_rules import AlertRule
from hazegrid.store.database import Connection
from hazegrid.store.models import versions
from hazegrid.store.storage import Storage
from hazegrid.workflows.alerts import targets
from hazegrid.workflows.alerts.limit import Limit
from hazegrid.workflows.runtime.concentrations import AskedUnit
from hazegrid.workflows.runtime.fields import Latitude, Longitude, Name, Request
from hazegrid.workflows.serving.loading import load
from hazegrid.workflows.serving.questions import Reference

_SHARE, _PROBABILITY = 0.1, 0.5


class NamedPlace(Request):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    lon: Longitude
    lat: Latitude


class RuleRequest(Request):
    """Give `places` or `regions`, and a `threshold` or an `index` with a `category`."""

    model_config = ConfigDict(
        coerce_numbers_to_str=True,
        json_schema_extra={
            "examples": [{"model": "china", "regions": "provinces", "threshold": 75}]
        },
    )

    model: Reference
    places: list[NamedPlace] | None = Field(
        None, min_length=1, max_length=limits.ALERT_RULE_TARGETS
    )
    regions: Name | None = Field(None, description="A region set")
    region_ids: list[str] | None = Field(
        None, min_length=1, max_length=limits.ALERT_RULE_TARGETS, description="By default all"
    )
    share: float | None = Field(
        None, ge=0.01, le=1, description="Of a region's area that must be above; by default 0.1"
    )
    threshold: float | None = Field(None, gt=0, le=1e6, description="In the `unit`")
    unit: AskedUnit = UNIT
    index: IndexId | None = None
    category: str | None = Field(None, description="Of the index. A worse one counts too.")
    within: int | None = Field(
        None, ge=1, le=1000, description="Forecast in any of so many periods; by default now"
    )
    probability: float | None = Field(
        None, ge=0.01, le=0.99, description="The least that counts, with `within`; by default 0.5"
    )

    @model_validator(mode="after")
    def _completed(self) -> Self:
        if bool(self.places) == bool(self.regions):
            raise Invalid("Give either `places` or `regions`.")
        if self.places and (self.region_ids or self.share):
            raise Invalid("`region_ids` and `share` are for `regions`, and not for `places`.")
        if bool(self.threshold) == bool(self.index) or bool(self.index) != bool(self.category):
            raise Invalid("Give either a `threshold`, or an `index` and a `category`.")
        if self.probability and not self.within:
            raise Invalid("`probability` is for a forecast. Give `within` too.")
        counts = Counter(place.name for place in self.places or ())
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise Invalid(f"Several places have the name {repeated[0]!r}. Give each its own.")
        if self.index and self.category:
            names = {c.name.casefold(): c.name for c in INDEXES[self.index].categories[1:]}
            if self.category.casefold() not in names:
                known = listing(names.values())
                raise Invalid(f"With the index {self.index}, `category` is one of: {known}.")
            self.category = names[self.category.casefold()]
        self.share = (self.share or _SHARE) if self.regions else None
        self.probability = (self.probability or _PROBABILITY) if self.within else None
        return self


def put(
    storage: Storage, connection: Connection, name: str, request: RuleRequest
) -> tuple[AlertRule, bool]:
    """Store a rule, and return it and whether anything changed.

    Its open alerts go on if only its places or regions change.
    """
    rule = AlertRule(name=name, **request.model_dump())
    model, _, which = request.model.partition("@")
    sizes = alert_rules.lock_sizes(connection)
    earlier = alert_rules.find(connection, name, lock=True)
    if earlier and earlier.model_copy(update={"last_check": None}) == rule:
        return earlier, False
    versions.resolve(connection, rule.model)
    versions.lock(connection, model)
    version = load(storage, connection, rule.model)
    Limit(rule.condition, version.manifest, version.periods[-1]).check()
    watched = targets.of(connection, rule, version)
    _check_targets(rule, watched)
    sizes[name] = len(watched)
    if len(sizes) > limits.ALERT_RULES or sum(sizes.values()) > limits.ALERT_TARGETS:
        raise Invalid(
            f"That would make {len(sizes)} alert rules, with {sum(sizes.values()):,} places and "
            f"regions. The limits are {limits.ALERT_RULES} and {limits.ALERT_TARGETS:,}.",
            cause="over_limit",
        )
    alert_rules.put(connection, rule, which or versions.PRODUCTION, len(watched))
    kept = {each.id for each in watched}
    for alert in alerts.listed(connection, is_open=True, rule=name):
        if alert.condition != rule.condition or alert.target not in kept:
            alerts.close(connection, alert, "rule_changed")
    return rule, True


def _check_targets(rule: AlertRule, watched: list[targets.Target]) -> None:
    if unknown := set(rule.region_ids or ()) - {each.id for each in watched}:
        raise Invalid(f"{rule.regions} has no region with the id {listing(sorted(unknown))}.")
    far = [each.name for each in watched if not len(each.points)]
    # A whole set may well reach past the network. Its check lists those regions.
    if far and (rule.places or rule.region_ids or len(far) == len(watched)):
        raise Invalid(
            f"{rule.model} has no estimate so far from its stations: {listing(map(repr, far))}. "
            "Check the longitudes and latitudes, or leave those out."
        )


def remove(connection: Connection, name: str) -> None:
    """Delete a rule, and close its alerts."""
    alert_rules.get(connection, name, lock=True)
    for alert in alerts.listed(connection, is_open=True, rule=name):
        alerts.close(connection, alert, "rule_deleted")
    alert_rules.remove(connection, name)
