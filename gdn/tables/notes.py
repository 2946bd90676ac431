"""The few lines that say how a source was understood."""

from collections import Counter

import pandas as pd

from gdn.phrases import counted, listing
from gdn.tables.parsing.layout import Layout
from gdn.tables.time_axis import describe_span, infer_step

_EVENTS = {
    "named": "one sensor a file, named after the file",
    "reversed": "newest-first rows put in time order",
    "spread": "rows that share a rounded time spaced out evenly",
    "squeezed": "a repeated daylight-saving hour put into its last second (see --timezone)",
}


class Notes:
    """Collects what reading did to the rows."""

    def __init__(self, name: str, invalid: Counter[str]) -> None:
        self.invalid = invalid  # cells by sensor
        self.events: Counter[str] = Counter()
        self.rates: list[str] = []
        self._name = name
        self._rows = 0
        self._start: object = None
        self._step: pd.Timedelta | None = None

    def after(
        self, block: pd.DataFrame, layouts: list[Layout], invalid: dict[str, int]
    ) -> list[str]:
        """The notes on all rows up to the end of `block`."""
        if not self._rows and len(block):
            self._start, self._step = block.index[0], infer_step(block.index)
        self._rows += len(block)
        size = f"{counted(self._rows, 'row')} of {counted(block.shape[1], 'column')}"
        if isinstance(block.index, pd.DatetimeIndex) and len(block):
            size += ", " + describe_span(self._start, block.index[-1], self._step)
        form = [f"{len(layouts):,} files"] * (len(layouts) > 1) + layouts[0].describe()
        if any(layout.file.cut_off for layout in layouts):
            form.append("last line cut off and left out")
        for file in [layout.file for layout in layouts if layout.file.miscount][:3]:
            stated, found = file.miscount or (0, 0)
            which = file.name if len(layouts) > 1 else "the file"
            form.append(
                f"{which} closes with a count of {counted(stated, 'row')} but has {found:,}"
            )
        done = [phrase for event, phrase in _EVENTS.items() if self.events[event]]
        if repeats := self.events["repeats"]:
            differ = self.events["conflicts"]
            later = f" (where {differ:,} differed, the later reading is used)" if differ else ""
            done.append(f"{counted(repeats, 'row')} with a repeated time merged{later}")
        if skipped := sum(layout.skipped for layout in layouts):
            done.append(f"{counted(skipped, 'row')} without a time or sensor left out")
        cells = []
        if invalid:
            worst = sorted(invalid, key=invalid.__getitem__, reverse=True)
            count = counted(sum(invalid.values()), "cell")
            cells.append(
                f"{count} with a status word or bad quality now missing, in {listing(worst)}"
            )
        details = ("; ".join(phrases) for phrases in (form, done + self.rates, cells) if phrases)
        return [f"{self._name}: {size}", *(f"  {line}" for line in details)]
