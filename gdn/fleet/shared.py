"""Columns that all assets share, such as the weather: read once, and joined to each asset."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from gdn.errors import InputError
from gdn.fleet.assets import DataFile, Files
from gdn.fleet.storage import Place, scratch_folder
from gdn.phrases import listing
from gdn.tables import read_blocks
from gdn.tables.origins import is_table_file
from gdn.tables.time_axis import infer_step
from gdn.tables.writing import table_writer

HOLD_STEPS = 2  # a row serves for less than so many of its table's steps
_PLANT_OPTIONS = ("timezone", "dayfirst", "year")  # the others describe the assets' own files


@dataclass(frozen=True)
class Shared:
    """A copy of the shared table that every worker can reach."""

    place: Place
    digest: str
    columns: list[str]
    constants: list[str]  # such as a plant's number, which the assets may have as well
    units: dict[str, str]
    time: str
    zoned: bool
    hold: pd.Timedelta

    @classmethod
    def copy(cls, given: Any, reading: dict[str, Any], place: Place) -> "Shared":
        """Read a path or a frame block by block, into `place`."""
        options = {name: reading.get(name) for name in _PLANT_OPTIONS}
        with scratch_folder() as scratch:
            path, step = scratch / "shared.parquet", None
            values = pd.DataFrame()  # enough rows to tell which columns vary
            with table_writer(path) as writer:
                for block in read_blocks(_source(given, scratch), **options):
                    if not isinstance(block.index, pd.DatetimeIndex):
                        raise InputError("the shared table has no column of times to join it by")
                    step = step or infer_step(block.index)
                    time, zoned = str(block.index.name or "time"), block.index.tz is not None
                    writer.write(block.rename_axis(time))
                    values = pd.concat([values, block.apply(_two_values)])
            if step is None:
                raise InputError("the shared table needs at least two rows")
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            place.put(path)
        columns, units = list(map(str, block.columns)), block.attrs["units"]
        constants = [name for name in columns if values[name].nunique() < 2]
        return cls(place, digest, columns, constants, units, time, zoned, HOLD_STEPS * step)

    def join(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Each row with the latest shared one at or before it. A blank row stays blank."""
        index = frame.index
        if not isinstance(index, pd.DatetimeIndex):
            raise InputError("has no column of times to join the shared table by")
        if (index.tz is not None) != self.zoned:
            raise InputError("only one of it and the shared table has a time zone; give --timezone")
        if both := [name for name in self.columns if name in frame and name not in self.constants]:
            raise InputError(f"has columns that the shared table has too: {listing(both)}")
        table = self._between(index[0] - self.hold, index[-1]) if len(index) else None
        if table is None or not len(table):
            found = pd.DataFrame(index=index, columns=self.columns, dtype=float)
        else:
            table = table.tz_convert(index.tz) if self.zoned else table
            hold = self.hold - pd.Timedelta(1, "us")
            found = table.reindex(index, method="ffill", tolerance=hold)
        found = found.drop(columns=frame.columns, errors="ignore")
        joined = pd.concat([frame, found.where(frame.notna().any(axis=1), axis=0)], axis=1)
        joined.attrs = frame.attrs | {"units": frame.attrs.get("units", {}) | self.units}
        return joined

    def covered(self, joined: pd.DataFrame) -> int:
        """How many rows have a shared reading."""
        varying = [name for name in self.columns if name not in self.constants]
        return int(joined[varying or self.columns].notna().any(axis=1).sum())

    def _between(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        span = [(self.time, ">=", start), (self.time, "<=", end)]
        with self.place.fs.open(self.place.path) as file:
            table = pd.read_parquet(file, filters=span).set_index(self.time)
        return table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))


def check_covered(rows: int) -> None:
    if not rows:
        raise InputError("the shared table has no readings at its times")


def _two_values(column: pd.Series) -> pd.Series:
    return pd.Series(list(column.dropna().unique()[:2]), dtype=object).reindex(range(2))


def _source(given: Any, scratch: Path) -> Any:
    if isinstance(given, pd.DataFrame):
        timed = isinstance(given.index, pd.DatetimeIndex)
        return pa.Table.from_pandas(given.reset_index(drop=not timed), preserve_index=False)
    place = Place.of(given)
    inside = [place / name for name in place.files() if is_table_file(PurePosixPath(name))]
    places = [place] if place.is_file() else inside
    if not places:
        raise InputError(f"{place}: is not a file, nor a folder of tables")
    return Files([DataFile(each) for each in places]).fetch(scratch)[0]
