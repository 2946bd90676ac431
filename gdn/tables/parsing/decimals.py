"""Each column's decimal mark."""

from collections import Counter

import pyarrow as pa

from gdn.errors import InputError
from gdn.tables.formats.raw import column_of, spread
from gdn.tables.parsing.cells import as_text, is_numeric
from gdn.tables.parsing.numbers import decimal_evidence, may_have_marks


class Decimals:
    """The marks of one file: the `given` one, or else those that its cells prove."""

    def __init__(self, given: str | None) -> None:
        self._given = given
        self.found: dict[str, str] = {}

    def of(self, column: str) -> str:
        """The mark of this column."""
        return self._given or self.found.get(column, ".")

    def common(self) -> str | None:
        """The mark of every column, if they share one."""
        marks = set(self.found.values()) or {self._given or "."}
        return marks.pop() if len(marks) == 1 else None

    def learn(self, sample: pa.Table, names: list[str], sep: str | None) -> None:
        """Settle each column's mark, from its own cells or else from the other columns."""
        texts = {n: as_text(c) for n in names if not is_numeric(c := column_of(sample, n))}
        if self._given or not any(map(may_have_marks, texts.values())):
            return
        shown = {
            n: spread(text.drop_null(), 400) for n, text in texts.items() if n not in self.found
        }
        evidence = dict(zip(shown, decimal_evidence(list(shown.values())), strict=True))
        self.found = {name: mark for name, (mark, _) in evidence.items() if mark} | self.found
        usual = Counter(self.found.values()).most_common(1)
        for name, (_, doubtful) in evidence.items():
            if usual:
                self.found.setdefault(name, usual[0][0])
            elif doubtful and sep == ";":  # semicolons go with decimal commas
                self.found[name] = ","
            elif doubtful:
                raise InputError(
                    f"cannot tell if the comma in {doubtful!r} (column {name!r}) marks decimals or "
                    "thousands; give --decimal , or --decimal ."
                )
