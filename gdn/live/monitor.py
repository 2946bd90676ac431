"""The monitor: poll a source, score what is new, and commit it all together."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field

import pandas as pd

from gdn.detector import Detector
from gdn.errors import InputError
from gdn.files import PathLike
from gdn.live.alerts.delivery import Couriers
from gdn.live.alerts.receivers import receivers
from gdn.live.incidents import IncidentLog
from gdn.live.intake import Intake
from gdn.live.sources.base import Context, Delivery, FrameSource, Source, log
from gdn.live.store.accepting import in_store_terms
from gdn.live.store.axis import Axis
from gdn.live.store.status import describe_skipped
from gdn.live.store.writer import Writer
from gdn.result import Result
from gdn.tables.aligning.coding import Sensors
from gdn.tables.aligning.readings import Readings
from gdn.tables.time_axis import GAP_STEPS, describe_duration

POLL_SECONDS = 0.1
SETTLE_SECONDS = 5.0  # a row that lacks sensors waits this long for them
REPORT_SECONDS = 60.0  # between two lines about skipped readings
SHORTEST_SILENCE, SILENCE_WITHOUT_STEP = 60.0, 600.0
UNSAVED_ROWS = 32  # the stream's state may lag by so many quiet rows, which a restart scores again
MISSED_SHARE = 0.2  # of the silence that opens an incident; by default, two steps
LONGEST_PAUSE = 86_400.0


@dataclass(frozen=True)
class Settings:
    """The options of `gdn watch`."""

    step: pd.Timedelta | None = None  # for a model that has none
    hold: pd.Timedelta | None = None
    wait: pd.Timedelta | None = None
    silence: pd.Timedelta | None = None
    keep: pd.Timedelta | int | None = None
    webhook: str | None = field(default=None, repr=False)
    switch_model: bool = False
    notify: Sequence[str] = field(default=(), repr=False)  # addresses for Apprise


class Monitor:
    """Holds the store until it is closed. After any error, make a new one to go on."""

    def __init__(
        self, detector: Detector, source: Source, store: PathLike, settings: Settings | None = None
    ) -> None:
        self._detector, self._source = detector, source
        self._settings = settings = settings or Settings()
        self._step = detector.step_ or settings.step
        if settings.step not in (None, self._step):
            step = describe_duration(self._step)
            raise InputError(f"the model's step is {step}; leave out --step")
        slots = receivers(settings.webhook, settings.notify)
        self.scored = 0
        with ExitStack() as opened:
            writer = self._writer = Writer(store)
            opened.callback(writer.close)
            with writer.commit():
                self._incidents = IncidentLog(writer, source.name, list(slots))
                self._take_over()
                context = Context(
                    self._sensors.keys,
                    writer.positions(),
                    writer.get("id"),
                    self._step is not None,
                    writer.path.resolve(),
                )
                opened.callback(source.close)
                source.open(context)
                self._trouble = ""
                writer.set(source=source.name, trouble="", since=writer.get("since", time.time()))
                self._save_pace()
            self._incidents.announce()
            self._couriers = Couriers(writer.path, slots)
            opened.callback(self._couriers.close)
            self._opened = opened.pop_all()
        self._skipped_before = self._reported = self._intake.skipped.copy()
        self._reported_at, self._heard_at = -REPORT_SECONDS, time.monotonic()

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        with self._opened:
            if isinstance(error, InputError | OSError):
                with suppress(InputError):  # the store itself may be what failed
                    self._note_trouble(str(error).removeprefix(f"{self._source.name}: "))

    @property
    def skipped(self) -> Counter[str]:
        """The late, repeated and malformed readings of this run."""
        return self._intake.skipped - self._skipped_before

    def run(self, *, once: bool = False, stop: threading.Event | None = None) -> None:
        """Go on until `stop` is set or the source ends; with `once`, until it has nothing new."""
        stop, source = stop or threading.Event(), self._source
        while not stop.is_set():
            polled_at, delivery = time.monotonic(), self.poll()
            caught_up = delivery.drained if delivery else not source.busy
            if source.ended or (once and caught_up):
                self._wind_up()
                break
            self._mind_the_clock(polled_at - self._heard_at)
            self._report()
            if delivery is None:
                source.wait(POLL_SECONDS, stop)
        self._report(force=True)

    def poll(self) -> Delivery | None:
        """Handle any acceptances and the source's next delivery, which is returned."""
        self._writer.heartbeat.renew()
        try:
            delivery = self._source.poll()
        finally:
            self._note_trouble(self._source.trouble)
        if delivery is not None or self._writer.requests():
            self._commit(delivery or Delivery())
            self._source.committed()
        return delivery

    def _take_over(self) -> None:
        """Go on with the store's model, or move to the new one."""
        writer, detector = self._writer, self._detector
        old, stored = writer.model() or (None, _sensors_of(detector))
        same = old is not None and old.fingerprint_ == detector.fingerprint_
        if old is not None and not same and writer.axis():
            if not self._settings.switch_model:
                raise InputError(
                    f"{writer.path} was scored with the model {old.fingerprint_}, and this is "
                    f"{detector.fingerprint_}; add --switch-model to move to it, with the history"
                )
            if old.step_ != detector.step_:
                raise InputError(f"{writer.path}: this model has another step; name a new store")
        self._sensors = stored if same else _sensors_of(detector)
        saved = writer.stream(old).state() if old is not None and same else None
        self._stream, self._unsaved = detector.stream(saved), UNSAVED_ROWS
        self._accepted = set(self._stream.accepted)
        if old is None or not same or _alarm_settings(old) != _alarm_settings(detector):
            writer.add_model(detector, self._sensors)
        timing = self._step, self._settings.hold, self._settings.wait
        self._intake = Intake(writer, self._source, detector, self._sensors, timing)
        if not same and writer.axis():
            self._intake.move_to(stored)
            self._incidents.close_scored()
            writer.lapse()
        writer.recall_with(detector)
        self._coding: dict[str, object] = {}
        self._save()

    def _commit(self, delivery: Delivery, flush: bool = False) -> None:
        writer, intake = self._writer, self._intake
        with writer.commit():
            self._accept()
            rows, sorting = intake.take(delivery)
            if sorting.revoked_after is not None:
                intake.set_aside(writer.revoke(sorting.revoked_after, self._sensors), "malformed")
                self._stream.go_back(sorting.revoked_after)
                self._unsaved = UNSAVED_ROWS
            if sorting.fresh:
                intake.refusal = ""
                writer.set(last_data=time.time())
                self._incidents.hear(int(rows.times[0]) if len(rows) else self._newest() or 0)
                self._heard_at = time.monotonic()
            self._score(rows)
            if flush:
                self._score(intake.feed.flush())
            writer.move(delivery.positions)
            self._save()
        self._announce()

    def _newest(self) -> int | None:
        """The label of the latest reading."""
        axis, rows = self._intake.axis, self._writer.get("rows", 0)
        return rows - 1 if axis and not axis.timed and rows else self._intake.feed.newest

    def _save(self) -> None:
        self._intake.save()
        if self._unsaved >= UNSAVED_ROWS:
            self._writer.set(stream_state=self._stream.state())
            self._unsaved = 0
        self._writer.set(unsaved_rows=self._unsaved)
        self._save_pace()
        self._save_coding()

    def _save_pace(self) -> None:
        """For readers: the seconds until a reading has been missed, and until a silence."""
        silence = self._silence()
        self._writer.set(pace=[max(MISSED_SHARE * silence, 1.5 * self._source.pause), silence])

    def _save_coding(self) -> None:
        if self._coding != (coding := asdict(self._sensors)):
            self._writer.save_sensors(self._sensors)
            self._coding = coding

    def _announce(self) -> None:
        if self._incidents.announce():
            self._couriers.wake()

    def _update(self, rows: Readings) -> Result:
        """Move the stream on, and record the rows and what they do to incidents and acceptances."""
        frame = self._sensors.decode(rows.values, (self._intake.axis or Axis()).index(rows.times))
        result = self._stream.update(frame, check_rate=False)
        if len(rows):
            self._writer.add_rows(rows.times, rows.values, result)
        if result.has_incidents:
            self._save_coding()  # their rows are read back, and may hold a new state
            self._incidents.record(result.incidents)
        before, self._accepted = self._accepted, set(self._stream.accepted)
        self._writer.lapse(before - self._accepted)
        eventful = result.has_incidents or before != self._accepted or not len(rows)
        self._unsaved += UNSAVED_ROWS if eventful else len(rows)
        return result

    def _score(self, rows: Readings) -> None:
        if not len(rows):
            return
        result = self._update(rows)
        self._intake.mention(result.notes)
        self.scored += len(rows)
        if self._settings.keep is not None:
            self._writer.keep_only(self._settings.keep, int(rows.times[-1]))
            if self._writer.oldest_row() > self._writer.get("rows") - self._unsaved:
                self._unsaved = UNSAVED_ROWS

    def _accept(self) -> None:
        """Apply the operator's accepts and undos, each before the next row and recorded at it."""
        for request, action, incident, number in self._writer.requests():
            try:
                if number is None:
                    what = "has ended" if action == "accept" else "has no acceptance in force"
                    raise InputError(f"incident {number} {what}")
                (self._stream.accept if action == "accept" else self._stream.undo_accept)(number)
            except InputError as error:
                self._writer.settle(request, in_store_terms(error, number, incident))
                continue
            self._writer.settle(request)
            self._update(self._intake.nothing)

    def _wind_up(self) -> None:
        """Score the rows that wait, unless a later run may yet add to them."""
        feed = self._intake.feed
        if feed.awaited is not None and (self._source.ended or feed.is_undecided):
            self._commit(Delivery(), flush=True)
        if not self._source.ended:
            self._mind_the_clock(
                time.time() - self._writer.get("last_data", self._writer.get("since"))
            )

    def _mind_the_clock(self, idle: float) -> None:
        """Act on `idle` seconds without a new reading."""
        awaited, limit = self._intake.feed.awaited, self._silence()
        # Files come in bursts, which may end within a row.
        patience = limit if self._source.rereadable else min((awaited or 0) + SETTLE_SECONDS, limit)
        if awaited is not None and idle >= patience:
            self._commit(Delivery(), flush=True)
        if idle >= limit and not self._incidents.is_silent:
            with self._writer.commit():
                self._incidents.fall_silent(
                    self._newest(), idle, self._trouble or self._intake.refusal
                )
            self._announce()

    def _note_trouble(self, trouble: str) -> None:
        if self._trouble != trouble:
            self._trouble = trouble
            with self._writer.commit():
                self._writer.set(trouble=trouble)

    def _silence(self) -> float:
        if self._settings.silence is not None:
            return self._settings.silence.total_seconds()
        usual = (
            SILENCE_WITHOUT_STEP if self._step is None else GAP_STEPS * self._step.total_seconds()
        )
        return max(usual, SHORTEST_SILENCE, 2 * min(self._source.pause, LONGEST_PAUSE))

    def _report(self, force: bool = False) -> None:
        fresh = self._intake.skipped - self._reported
        if fresh and (force or time.monotonic() - self._reported_at >= REPORT_SECONDS):
            why = f" ({self._intake.problem})" if fresh["malformed"] else ""
            log.warning("skipped %s%s", describe_skipped(fresh), why)
            self._reported, self._reported_at = self._intake.skipped.copy(), time.monotonic()


def record(detector: Detector, frame: pd.DataFrame, store: PathLike) -> None:
    """Score the rows of `frame` into a store, after those that it already holds."""
    with Monitor(detector, FrameSource([frame]), store) as monitor:
        monitor.run()


def _sensors_of(detector: Detector) -> Sensors:
    columns = detector.model_.columns
    words = {name: list(known) for name, known in columns.states.items()}
    units = {str(n): unit for n, unit in zip(columns.names, columns.units, strict=True) if unit}
    return Sensors(list(columns.names), words, units)


def _alarm_settings(detector: Detector) -> tuple[object, ...]:
    chosen = detector.sensor_info_[["role", "tolerance", "display_name", "group"]].fillna(0)
    return detector.threshold_, detector.off_when, chosen.to_numpy().tolist()
