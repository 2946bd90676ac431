"""The earlier incidents that one is like, in a store or in a scored file."""

import pandas as pd

from gdn.app.sources import FileSource, StoreSource
from gdn.app.visit import Visit
from gdn.explain.causes import MOST_SUSPECTS, Trace
from gdn.explain.similarity import AGES, ALIKE, Pattern, absence, patterns, similarity
from gdn.live.store.recall import LATEST
from gdn.result import Result
from gdn.tables.periods import locate_period


def precedents(visit: Visit, incident: pd.Series) -> pd.DataFrame:
    """Rows of `visit.incidents` with their `similarity`, the most telling first."""
    found: dict[int, float] = {}
    if isinstance(visit.source, StoreSource):
        found = visit.source.store.similarities(incident["id"])
    elif isinstance(visit.source, FileSource) and (result := visit.source.result):
        found = visit.remember(("alike", incident["id"]), lambda: _alike(visit, result, incident))
    known = visit.incidents.set_index("id", drop=False)
    alike = pd.Series(found, dtype=float).loc[lambda alike: alike.index.isin(known.index)]
    return known.loc[alike.index].assign(similarity=alike)


def _alike(visit: Visit, result: Result, incident: pd.Series) -> dict[int, float]:
    """As `Store.similarities`: among the latest incidents that one of its suspects led."""
    tables = result.readings, result.expected, result.sensor_scores, result.frozen
    trace, causes = Trace(*(table.to_numpy().T for table in tables)), visit.detector.model_.causes

    def patterns_of(one: pd.Series) -> list[Pattern]:
        if one["kind"] == "missing":
            return absence(one["sensors"])
        rows = trace[locate_period(result.readings.index, one["start"], one["end"])]
        suspects = {visit.info.index.get_loc(name): name for name in one["sensors"]}
        return patterns(causes, rows[: AGES[-1]], suspects)

    every, own = visit.incidents, patterns_of(incident)
    earlier = every[(every["id"] < incident["id"]) & (every["end"] <= incident["start"])]
    leads = earlier["sensors"].map(lambda names: next(iter(names), ""))
    led = earlier[leads.isin(incident["sensors"][:MOST_SUSPECTS] or [""])]
    compared = led.groupby(leads, sort=False).tail(LATEST)
    found = [(similarity(own, patterns_of(one)), one["id"]) for _, one in compared.iterrows()]
    return {number: alike for alike, number in sorted(found, reverse=True) if alike >= ALIKE}
