"""A period of Prometheus's history in pages of bounded size. Times are in milliseconds."""

from collections.abc import Iterator
from typing import Any

from gdn.tables.formats.series import labels_of
from gdn.tables.servers.prometheus_api import Api, TooMuch
from gdn.tables.servers.prometheus_queries import Query

PAGE_SAMPLES = 200_000
MOST_POINTS = 10_000  # of a series in a range query; Prometheus refuses over 11,000
SHORTEST_PAGE, FIRST_PAGE, LONGEST_PAGE = 1000, 10 * 60_000, 7 * 86_400_000
GROWTH = 4

Found = list[tuple[Query, dict[str, str], Any]]  # each series, after its query and its labels


class Pages:
    """A period runs from `after`, which is left out, to `until`.

    Expressions are evaluated at the multiples of `step`, wherever a period or a page begins.
    """

    def __init__(self, api: Api, queries: list[Query], step: int = 0) -> None:
        self._api, self._queries, self._step = api, queries, step
        self._selectors = [selector for query in queries for selector in query.selectors]

    def walk(
        self, after: int | None, until: int, tail: int = 0
    ) -> Iterator[tuple[int, int, Found]]:
        """Each page's ends and series, which may have samples just outside it.

        Without `after` it starts at the oldest sample. The last `tail` is in one page if it fits.
        """
        shortest = max(SHORTEST_PAGE, self._step)
        longest = max(min(MOST_POINTS * self._step or LONGEST_PAGE, LONGEST_PAGE), shortest)
        span, is_empty, after = max(FIRST_PAGE, shortest), after is None, after or 0
        while after < until:
            if is_empty and not self.may_hold(after, min(after + span, until)):
                if (start := self._next_samples(after, until)) is None:
                    return
                after, span = start, max(FIRST_PAGE, shortest)
            end = after + min(span, longest)
            if until - end <= tail and until - after <= longest:
                end = until
            end = min(end, until)
            try:
                found = self.fetch(after, end)
            except TooMuch:
                if end - after <= shortest:
                    raise
                longest, tail = max((end - after) // 2, shortest), 0
                continue
            yield after, end, found
            count = sum(len(series.get("values") or ()) for *_, series in found)
            span = max(int((end - after) * min(PAGE_SAMPLES / (count or 1), GROWTH)), shortest)
            after, is_empty = end, not found

    def fetch(self, after: int, until: int) -> Found:
        found: Found = []
        for query in self._queries:
            if query.is_raw:
                matrix = self._api.samples(query.text, after, until)
            elif (first := (after // self._step + 1) * self._step) <= until:
                last = until // self._step * self._step
                matrix = self._api.evaluated(query.text, first, last, self._step)
            else:
                matrix = []
            found += [(query, labels_of(series), series) for series in matrix]
        return found

    def may_hold(self, after: int, until: int) -> bool:
        """False if the index has nothing that a query's values in this period could rest on."""
        expressions = [query for query in self._queries if not query.is_raw]
        after -= max((query.behind for query in expressions), default=0)
        until += max((query.ahead for query in expressions), default=0)
        try:
            return not self._selectors or bool(self._api.series(self._selectors, after, until, 1))
        except TooMuch:
            return True

    def _next_samples(self, after: int, until: int) -> int | None:
        """A time shortly before the first sample in a period, by halving it."""
        if not self.may_hold(after, until):
            return None
        if until - after <= FIRST_PAGE:
            return after
        middle = (after + until) // 2
        early = self._next_samples(after, middle)
        return self._next_samples(middle, until) if early is None else early
