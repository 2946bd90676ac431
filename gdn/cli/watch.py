"""Score readings as they arrive, keep them in a store, and alert on incidents.

SOURCE is a growing CSV or JSON lines file, a folder that files drop into, - for JSON lines on
standard input, mqtt://HOST[:PORT]/TOPIC (or mqtts://), or the address of a database, Prometheus
or an OPC UA server. A restart goes on where it stopped.

  gdn watch plant.gdn feed.csv --store monitor.db
  gdn watch plant.gdn exports/ --store monitor.db --once
  gdn watch plant.gdn 'mqtt://broker/plant/#' --store monitor.db --metrics-port 9464
  gdn watch plant.gdn postgresql://gdn@db/plant --table readings --from 2026-03-01 --store m.db

environment:
  GDN_NOTIFY                             more addresses for --notify, with spaces between them
  GDN_WEBHOOK_URL                        as --webhook; both keep secrets out of the process list
  GDN_MQTT_USERNAME, GDN_MQTT_PASSWORD   the broker's login
  GDN_MQTT_CA_FILE                       a private authority's certificate, for mqtts://
  GDN_MQTT_CERT_FILE, GDN_MQTT_KEY_FILE  a client certificate and its key, as PEM; may be one file
  GDN_MQTT_KEY_PASSWORD                  if that key is encrypted

for servers, in every command:
  GDN_SQL_PASSWORD (or the driver's own, such as PGPASSWORD)
  GDN_PROMETHEUS_USERNAME and _PASSWORD, or _TOKEN; _CA_FILE for a private authority
  GDN_OPCUA_USERNAME, _PASSWORD, _CERT_FILE, _KEY_FILE, _KEY_PASSWORD, _SERVER_CERT_FILE
"""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gdn.cli import modelling
from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.printing import printable
from gdn.cli.reading import PERIOD, READING, reading_options
from gdn.errors import InputError
from gdn.files import check_outputs

if TYPE_CHECKING:
    from gdn.live.sources.base import Source


PARAMETERS = [
    Argument("model"),
    Argument("source"),
    Option("--store", "FILE", "made if it does not exist", required=True),
    Option("--once", None, "handle what is there, then exit"),
    Option(
        "--notify",
        "URL",
        "alert Slack, Teams, Discord, PagerDuty or e-mail at this Apprise address; repeatable",
        multiple=True,
        allow_from_autoenv=False,
    ),
    Option("--webhook", "URL", "post each alert as JSON", envvar="GDN_WEBHOOK_URL"),
    Option(
        "--silence",
        "DURATION",
        "open an incident after this long without data (default: 10 steps, at least 1min)",
    ),
    Option(
        "--wait",
        "DURATION",
        "wait this long for sensors that lag (default: 30 steps, at least 15min)",
    ),
    Option(
        "--mqtt-version",
        None,
        "(default: the newest that the broker takes)",
        type=click.Choice(["5", "3.1.1"]),
    ),
    Option("--keep", "SPAN", "delete history older than 90d, say, or a number of rows"),
    Option("--switch-model", None, "move the store to this model, with its history"),
    Option("--metrics-port", "N", "serve Prometheus metrics", type=int),
    Option("--metrics-host", "ADDRESS", "(default: 127.0.0.1)", default="127.0.0.1"),
    *modelling.SCORING,
    *PERIOD,
    *READING,
]


def run(args: Args) -> None:
    is_path = args.source != "-" and "://" not in args.source
    # A store beside the dropped files is safe, since it is never taken for one of them.
    is_file = is_path and not Path(args.source).is_dir()
    check_outputs([args.store], [args.model, args.source if is_file else None])
    from gdn.live.monitor import Monitor, Settings
    from gdn.live.store.axis import parse_span
    from gdn.live.store.reader import Store
    from gdn.live.store.status import describe_skipped
    from gdn.phrases import counted
    from gdn.tables.options import Options
    from gdn.tables.time_axis import parse_duration

    options = reading_options(args)
    checked = Options.checked(options)
    options.pop("step", None)
    settings = Settings(
        step=checked.step,
        hold=checked.hold,
        wait=args.wait and parse_duration(args.wait),
        silence=args.silence and parse_duration(args.silence),
        keep=parse_span(args.keep),
        webhook=args.webhook,
        notify=[*args.notify, *os.environ.get("GDN_NOTIFY", "").split()],
        switch_model=args.switch_model,
    )
    detector = modelling.load_detector(args)
    source = _source(args, options, detector.step_ or checked.step)
    with _logging() as log, _stop_on_signal() as stop, ExitStack() as stack:
        monitor = stack.enter_context(Monitor(detector, source, args.store, settings))
        if args.metrics_port is not None:
            from gdn.live.metrics import serving

            port = stack.enter_context(
                serving(Store(args.store), args.metrics_port, args.metrics_host)
            )
            log.info("metrics are at http://%s:%d/metrics", args.metrics_host, port)
        if not args.once:
            log.info("watching %s; see it with: gdn dashboard --store %s", source.name, args.store)
        monitor.run(once=args.once, stop=stop)
    status = Store(args.store).status()
    rejected = f"; {counted(status.alerts_rejected, 'alert')} rejected (see `gdn alerts`)"
    print(
        f"Scored {counted(monitor.scored, 'row')} into {args.store}"
        + (f"; skipped {describe_skipped(monitor.skipped)}" if monitor.skipped else "")
        + (f"; {counted(status.open, 'incident')} open" if status.open else "")
        + (f"; {counted(status.alerts_waiting, 'alert')} queued" if status.alerts_waiting else "")
        + (rejected if status.alerts_rejected else "")
        + "."
    )


def _source(args: Args, options: dict[str, Any], step: Any) -> "Source":
    from gdn.live.sources.folder import FolderSource
    from gdn.live.sources.pipe import PipeSource
    from gdn.live.sources.tail import FileSource

    scheme, is_address, _ = args.source.partition("://")
    if is_address and scheme.lower() not in ("mqtt", "mqtts"):
        from gdn.live.sources.server import follow

        return follow(args.source, patient=not args.once, model_step=step, **options)
    if options.keys() & {"start", "end"}:
        raise InputError("--from and --to are for a server; a file or a broker is watched whole")
    if is_address:
        from gdn.live.sources.mqtt import MqttSource

        return MqttSource(args.source, patient=not args.once, version=args.mqtt_version, **options)
    if args.source == "-":
        return PipeSource(**options)
    path = Path(args.source)
    if path.is_dir():
        return FolderSource(path, **options)
    if not (path.exists() or Path(args.store).exists()):
        raise InputError(f"{path}: no such file or folder")
    return FileSource(path, **options)


class _OneLine(logging.Formatter):
    """Keeps a feed's text from forging lines or steering the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def _logging() -> Iterator[logging.Logger]:
    log, handler = logging.getLogger("gdn.live"), logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield log
    finally:
        log.removeHandler(handler)


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM end the monitor after the commit in hand."""
    stop = threading.Event()
    # On a thread, because the interrupted code may hold the event's own lock.
    before = {
        number: signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
