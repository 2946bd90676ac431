"""Prometheus metrics, read from the store at each scrape so that they outlast restarts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gdn.errors import InputError
from gdn.live.store.reader import Store
from gdn.live.store.schema import STATUSES
from gdn.live.store.status import SKIP_REASONS

REPLY_LABELS = ("receiver", "state", "reply")
MOST_REPLIES = 20  # each is a series of its own


class StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        status, span = self._store.status(), self._store.span()
        yield CounterMetricFamily("gdn_rows", "Rows scored", status.rows)
        skipped = {reason: status.skipped.get(reason, 0) for reason in SKIP_REASONS}
        yield _by(CounterMetricFamily, "gdn_skipped", "Readings turned away", "reason", skipped)
        yield GaugeMetricFamily("gdn_open_incidents", "Incidents that are open", status.open)
        yield GaugeMetricFamily("gdn_feed_silent", "1 while the feed is silent", status.silent)
        meaning = "1 while all that comes is skipped"
        yield GaugeMetricFamily("gdn_feed_unreadable", meaning, bool(status.unreadable))
        yield GaugeMetricFamily("gdn_monitor_stalled", "1 while it is hung", status.stalled)
        trouble = {status.trouble: float(bool(status.trouble))}
        yield _by(GaugeMetricFamily, "gdn_source_down", "1 while it brings nothing", "why", trouble)
        yield GaugeMetricFamily("gdn_alerts_waiting", "Alerts not yet sent", status.alerts_waiting)
        yield GaugeMetricFamily("gdn_alerts_rejected", "Alerts set aside", status.alerts_rejected)
        meaning = "Undelivered alerts by the receiver's last reply"
        replies = GaugeMetricFamily("gdn_alert_replies", meaning, labels=REPLY_LABELS)
        for (receiver, state, reply), count in self._store.alert_replies()[:MOST_REPLIES].items():
            replies.add_metric([receiver, state, reply], count)
        yield replies
        yield _by(
            GaugeMetricFamily, "gdn_model_info", "The model", "fingerprint", {status.model: 1}
        )
        for name, meaning, time in (
            ("last_data", "The last arrival", status.last_data),
            ("heartbeat", "The monitor's last sign of life", status.heartbeat),
        ):
            if time is not None:
                yield GaugeMetricFamily(f"gdn_{name}_timestamp_seconds", meaning, time.timestamp())
        if span is None:
            return
        for row in self._store.scores(span[1], span[1]).itertuples():
            yield GaugeMetricFamily("gdn_score", "The latest row's score", row.score)
            yield GaugeMetricFamily("gdn_threshold", "The latest row's threshold", row.threshold)
            flags = {name: float(name == row.status) for name in STATUSES}
            yield _by(GaugeMetricFamily, "gdn_status", "The latest row's status", "status", flags)
        for _, scores in self._store.sensor_scores(span[1], span[1]).iterrows():
            meaning = "Each sensor's part of the latest score"
            yield _by(GaugeMetricFamily, "gdn_sensor_score", meaning, "sensor", scores.to_dict())


@contextmanager
def serving(store: Store, port: int, host: str = "127.0.0.1") -> Iterator[int]:
    """Serve the metrics within the block, which is given the port."""
    registry = CollectorRegistry()
    registry.register(StoreCollector(store))
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot serve metrics on {host} port {port}: {error}") from None
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()


def _by(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], value)
    return family
