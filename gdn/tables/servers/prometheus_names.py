"""The sensor, and for a fleet the asset, that each Prometheus series is."""

from collections import Counter

from gdn.errors import InputError
from gdn.tables.formats.series import series_name
from gdn.tables.servers.prometheus_api import Api
from gdn.tables.servers.prometheus_queries import Query
from gdn.tables.words import clean_text

Labels = dict[str, str]


def sensor_name(query: Query, labels: Labels) -> str:
    """An expression stands in place of the metric, which it may have dropped or share."""
    return clean_text(series_name(labels, "" if query.is_raw else query.text))


class Assets:
    """Names that like assets share: without the label `by`, and without those of the target.

    A target's labels stay where an asset has several targets with the same series. All the
    server's history decides that, so that neither the period nor a host that is down does.
    """

    def __init__(self, api: Api, queries: list[Query], by: str, now: int) -> None:
        if by.casefold() in ("time", "tag", "value"):
            raise InputError(f"cannot go by a label named {by!r}; copy it with label_replace")
        self.by = by
        # Prometheus gives `up` the labels of each target, and no others.
        targets = (key for labels in api.series(["up"], 0, now) for key in labels)
        self._of_target = {by, "instance", "job", *targets} - {"__name__"}
        self._crowded: set[tuple[str, str | None]] = set()
        for query in filter(lambda query: query.selectors, queries):
            alike = Counter(
                (labels.get(by), series_name(_without(labels, self._of_target)))
                for labels in api.series(query.selectors, 0, now)
            )
            self._crowded |= {(query.text, asset) for (asset, _), n in alike.items() if n > 1}

    def sensor_name(self, query: Query, labels: Labels) -> str:
        asset = labels.get(self.by)
        crowded = asset is None or (query.text, asset) in self._crowded
        return sensor_name(query, _without(labels, {self.by} if crowded else self._of_target))


def _without(labels: Labels, keys: set[str]) -> Labels:
    return {key: value for key, value in labels.items() if key not in keys}
