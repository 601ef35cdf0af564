"""Rows that wait in a temporary file, to be taken out in groups that fit in memory."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import IO

import polars as pl


def equal_groups(heights: Mapping[int, int], most: int) -> list[list[int]]:
    """Group the keys into about equal parts of up to `most` rows, so that none is tiny."""
    total, done, groups = sum(heights.values()), 0, defaultdict(list)
    count = -(-total // max(most, 1))
    for key, height in sorted(heights.items()):
        groups[(done + height // 2) * count // total].append(key)
        done += height
    return list(groups.values())


class Shelf:
    """Frames in a file, under numbers."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.heights: dict[int, int] = defaultdict(int)

    def put(self, number: int, rows: pl.DataFrame) -> None:
        # The oldest format writes only these rows' own text, and not the buffers that they share.
        rows.write_ipc_stream(
            content := io.BytesIO(), compression="lz4", compat_level=pl.CompatLevel.oldest()
        )
        start = self._file.seek(0, io.SEEK_END)
        self._places[number].append((start, self._file.write(content.getbuffer())))
        self.heights[number] += rows.height

    def get(self, numbers: Iterable[int]) -> Iterator[pl.DataFrame]:
        for number in numbers:
            for start, size in self._places.get(number, ()):
                self._file.seek(start)
                yield pl.read_ipc_stream(self._file.read(size))
