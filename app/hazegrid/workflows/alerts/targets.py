"""The places or regions of a rule, each with the points at which it is estimated."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from hazegrid import limits
from hazegrid.errors import Invalid
from hazegrid.science.arrays import Floats
from hazegrid.science.geo.earth import unit_vectors
from hazegrid.store import regions
from hazegrid.store.alert_rules import AlertRule
from hazegrid.store.database import Connection
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving.current_attributes import check_mappable
from hazegrid.workflows.serving.loading import Version

_POINTS_IN_A_REGION, _MOST_TRIED = 100, 100_000
_NEEDS_LAYERS = "An alert needs a layer of each: upload it under that name with POST /v1/layers."


class Target(NamedTuple):
    id: str
    name: str
    points: Floats
    """Rows of longitude and latitude, without those beyond the network's reach."""


def of(connection: Connection, rule: AlertRule, version: Version) -> list[Target]:
    """Return a rule's places, or those of its regions that are still in their set."""
    check_mappable(connection, version, _NEEDS_LAYERS)
    targets = [Target(p.name, p.name, np.array([[p.lon, p.lat]])) for p in rule.places or ()]
    if rule.regions:
        wanted = set(rule.region_ids or ())
        members = [
            r for r in regions.members(connection, rule.regions) if r.id in (wanted or [r.id])
        ]
        if len(members) > limits.ALERT_RULE_TARGETS:
            raise Invalid(
                f"{rule.regions} has {len(members):,} regions, over a rule's limit of "
                f"{limits.ALERT_RULE_TARGETS}. Choose some with `region_ids`.",
                cause="over_limit",
            )
        key = "alert points", regions.get(connection, rule.regions).digest, *(r.id for r in members)
        spread = memory.cached(
            (key, *(r.shape.bounds for r in members)),
            lambda: [even_points(r.shape) for r in members],
            lambda found: sum(each.nbytes for each in found),
        )
        targets = [Target(r.id, r.name, points) for r, points in zip(members, spread, strict=True)]
    if reach := version.reach:
        return [
            each._replace(points=each.points[~reach.excludes(unit_vectors(*each.points.T))])
            for each in targets
        ]
    return targets


def even_points(shape: shapely.Geometry) -> Floats:
    """Return about 100 points inside a shape, each of which stands for the same area."""
    stretch = math.degrees(1) / math.cos(math.radians(shape.centroid.y)) ** 2
    flat = shapely.transform(shape, lambda p: np.c_[p[:, 0], stretch * np.sin(np.radians(p[:, 1]))])
    # Part by part, since islands may lie at both ends of the map.
    parts = shapely.get_parts(flat)
    boxes_area = shapely.area(shapely.envelope(parts)).sum()
    step = math.sqrt(max(flat.area / _POINTS_IN_A_REGION, boxes_area / _MOST_TRIED))
    found = []
    for part in parts:
        west, south, east, north = np.ceil(np.array(part.bounds) / step - 0.5)
        x, y = (np.array(np.meshgrid(np.arange(west, east), np.arange(south, north))) + 0.5) * step
        inside = shapely.contains_xy(part, x, y)
        found.append(np.c_[x[inside], np.degrees(np.arcsin(y[inside] / stretch))])
    points = np.concatenate(found)
    return points if len(points) else shapely.get_coordinates(shape.point_on_surface())
