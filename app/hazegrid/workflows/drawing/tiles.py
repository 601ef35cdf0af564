"""A map as Web Mercator tiles, and the legend that explains them."""

import io
from typing import Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, model_validator

from hazegrid.errors import Invalid, NotFound
from hazegrid.science.arrays import Floats
from hazegrid.science.time.periods import Period
from hazegrid.store import maps
from hazegrid.store.storage import Storage
from hazegrid.workflows.drawing import colours, tile_cells
from hazegrid.workflows.drawing.colours import Colouring, Legend, Scale
from hazegrid.workflows.drawing.tile_cells import SIZE
from hazegrid.workflows.maps.map_indexes import MapIndex
from hazegrid.workflows.maps.stored_maps import MapReader
from hazegrid.workflows.runtime import memory
from hazegrid.workflows.serving.loading import load
from hazegrid.workflows.serving.questions import Limit

_STRIPES = np.add.outer(np.arange(SIZE), np.arange(SIZE)) % 8 == 0


class View(Limit, Colouring):
    view: Literal["estimate", "width", "probability"] = Field(
        "estimate",
        description="The estimate, its interval's width, or the probability above a limit",
    )
    hatch: bool = Field(True, description="Hatch what is outside the area of applicability")
    short_term: bool = Field(
        False, description="Give a year the colours of shorter periods, to compare it with one"
    )

    @model_validator(mode="after")
    def _is_an_estimate_if_indexed(self) -> Self:
        if self.index and self.view != "estimate":
            raise Invalid("An `index` has its own colours, so it takes no `view`.")
        return self


class Painter:
    """Draws the tiles and the legend of one view of a map."""

    def __init__(self, storage: Storage, map_id: str, view: View) -> None:
        self._view, is_estimate = view, view.view == "estimate"
        with storage.database.reading() as connection:
            self.reader = reader = MapReader(storage, maps.get(connection, map_id))
            self.made = made = reader.made
            version = None if is_estimate else load(storage, connection, made.reference)
            self._index = MapIndex.of(connection, reader, view.index) if view.index else None
        self._errors = version.errors_in(Period.parse(made.period)) if version else None
        if not (is_estimate or self._errors):
            raise Invalid(f"{made.reference} has no intervals. Retrain it with `calibrate`.")
        self._threshold = view.limit_for(Period.parse(made.period), made)
        if view.view == "probability" and self._threshold is None:
            raise Invalid("The probability needs a `standard` or a `threshold`.")

    @property
    def earlier_maps(self) -> tuple[str | None, ...]:
        """The ids of the other maps that its tiles depend on."""
        earlier = self._index.earlier if self._index else []
        return tuple(each.made.id if each else None for each in earlier)

    @property
    def legend(self) -> Legend:
        scale, label = self._key
        issued = self.made.issued
        return scale.legend(f"{label}, forecast issued {issued}" if issued else label)

    @property
    def _key(self) -> tuple[Scale, str]:
        """The colours, and what they stand for."""
        made, view = self.made, self._view
        if self._index:
            return colours.of_index(self._index.index), f"{made.label}: {self._index.rule.basis}"
        if view.view == "probability":
            return colours.PROBABILITY, f"Probability above {self._threshold:g} {made.unit}"
        what = (
            f"Width of the {made.level:.0%} interval" if view.view == "width" else made.long_label
        )
        scale = colours.of_map(self.reader, view.view, view.stretch, view.short_term)
        return scale, f"{what} ({made.unit})"

    def tile(self, z: int, x: int, y: int) -> bytes:
        """Draw an XYZ tile as a PNG. Cells without an estimate are transparent."""
        if not self.earlier_maps:
            return self._drawn(z, x, y)
        # It reads a map for each hour, and a public site's visitors ask for the same tiles.
        maps_read = self.reader.storage, self.made.id, self.earlier_maps
        key = *maps_read, self._view.index, self._view.hatch, z, x, y
        return memory.cached(key, lambda: self._drawn(z, x, y), len)

    def _drawn(self, z: int, x: int, y: int) -> bytes:
        if max(x, y) >= 2**z:
            raise NotFound(f"Zoom {z} has tiles from 0 to {2**z - 1}.")
        needed = ["lower", "upper"] if self._view.view == "width" else [self.made.pollutant]
        needed += ["error_scale", "upper", "unconfirmed"] * (self._view.view == "probability")
        needed += ["applicable"] * self._view.hatch
        names = [name for name in needed if name in self.made.bands]
        bands = dict(zip(names, tile_cells.read(self.reader, names, z, x, y), strict=True))
        values = self._values(bands)
        if self._index and np.isfinite(values).any():
            values = self._index.values(values, lambda h: tile_cells.read(h, names[:1], z, x, y)[0])
        pixels = self._key[0].paint(values)
        if "applicable" in bands:
            hatched = _STRIPES & (bands["applicable"] == 0)
            pixels[:3, hatched] = pixels[:3, hatched] * 0.45
        image = Image.fromarray(np.dstack(tuple(pixels)))
        image.save(picture := io.BytesIO(), "png", compress_level=1)
        return picture.getvalue()

    def _values(self, bands: dict[str, Floats]) -> Floats:
        if self._view.view == "width":
            return bands["upper"] - bands["lower"]
        estimates = bands[self.made.pollutant]
        if self._errors is None or self._threshold is None:
            return estimates
        above, scale = self._errors.probability_above, bands["error_scale"]
        if "unconfirmed" in bands:  # as likely false as true
            chance = above(estimates, scale, self._threshold)
            return (chance + above(estimates - bands["unconfirmed"], scale, self._threshold)) / 2
        # In a forecast or in smoke, each side has a scale, and the band holds their mean.
        if (high := self._errors.ends(self.made.level)[1]) > 0:
            upwards = (bands["upper"] - estimates) / high
            scale = np.where(self._threshold > estimates, upwards, 2 * scale - upwards)
        return above(estimates, scale.clip(1e-6), self._threshold)
