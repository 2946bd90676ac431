"""Delivering the store's alerts: a queue and a thread for each receiver."""

import json
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from gdn.errors import InputError
from gdn.live.alerts.receivers import Receiver
from gdn.live.alerts.replies import scrubbed
from gdn.live.sources.base import log
from gdn.live.store.schema import KEPT, REJECTED, WAITING, transaction

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
LOOK_SECONDS = 2.0  # between looks for alerts that another process has queued again
CLOSING_SECONDS = 10.0

_THIS = "id = :id AND receiver = :slot"


class Couriers:
    """Each receiver gets its alerts in order and at least once, whatever the others do."""

    def __init__(self, store: Path, receivers: Mapping[str, Receiver]) -> None:
        self._store, self._receivers = store, receivers
        self._closing = threading.Event()
        self._wakes = {slot: threading.Event() for slot in receivers}
        self._threads = [
            threading.Thread(target=self._run, args=[slot], name=f"gdn-{slot}", daemon=True)
            for slot in receivers
        ]
        for thread in self._threads:
            thread.start()

    def wake(self) -> None:
        """There may be new alerts."""
        for wake in self._wakes.values():
            wake.set()

    def close(self) -> None:
        """Try the queues once more, for a short while. What is left stays queued."""
        self._closing.set()
        self.wake()
        deadline = time.monotonic() + CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self, slot: str) -> None:
        delay, wake = FIRST_RETRY_SECONDS, self._wakes[slot]
        while True:
            wake.clear()
            last_round, problem, asked = self._closing.is_set(), None, 0.0
            try:
                self._adopt()
                while alert := self._next(slot):
                    problem, asked = self._send(slot, *alert)
                    if problem:
                        break
                    delay = FIRST_RETRY_SECONDS
            except InputError as error:  # the store is busy or full
                problem = str(error)
            pause = max(delay, asked)
            if problem:
                plan = "it stays queued" if last_round else f"trying again in {pause:g} s"
                log.warning("an alert was not delivered to %s (%s); %s", slot, problem, plan)
            if last_round:
                return
            if problem:
                self._closing.wait(pause)
                delay = min(2 * delay, LONGEST_RETRY_SECONDS)
            else:
                wake.wait(LOOK_SECONDS)

    def _adopt(self) -> None:
        """Give the present receivers the alerts that wait for one that has gone."""
        slots = json.dumps(list(self._receivers))
        left = f"state = {WAITING} AND receiver NOT IN (SELECT value FROM json_each(?1))"
        with transaction(self._store) as db:
            if not db.execute(f"SELECT 1 FROM alerts WHERE {left}", [slots]).fetchone():
                return
        with transaction(self._store, write=True) as db:
            db.execute(
                "INSERT OR IGNORE INTO alerts (id, receiver, payload)"
                f" SELECT alerts.id, value, payload FROM alerts, json_each(?1) WHERE {left}",
                [slots],
            )
            db.execute(f"DELETE FROM alerts WHERE {left}", [slots])

    def _next(self, slot: str) -> tuple[int, str] | None:
        """The first alert in a queue, unless the receiver has asked for more time."""
        with transaction(self._store) as db:
            found = db.execute(
                "SELECT id, payload, due FROM alerts WHERE receiver = ? AND state = ? ORDER BY id",
                (slot, WAITING),
            ).fetchone()
        return found[:2] if found and found[2] <= time.time() else None

    def _send(self, slot: str, number: int, payload: str) -> tuple[str | None, float]:
        """Try one alert. If it must be tried again: the reply, and the seconds that it asks for."""
        receiver, alert = self._receivers[slot], json.loads(payload)
        failure = receiver.send(alert)
        this = {"id": number, "slot": slot, "incident": alert["incident"]["id"]}
        with transaction(self._store, write=True) as db:
            if failure is None:
                # Sent again alone, a rejected "opened" would reopen what this alert has closed.
                follows = db.execute(
                    f"SELECT 1 FROM alerts WHERE state = {REJECTED} AND receiver = :slot"
                    " AND id < :id AND json_extract(payload, '$.incident.id') = :incident",
                    this,
                ).fetchone()
                keep = f"UPDATE alerts SET state = {KEPT}, reply = ''"
                db.execute(f"{keep if follows else 'DELETE FROM alerts'} WHERE {_THIS}", this)
                return None, 0.0
            reply = scrubbed(failure.reply, receiver.url)
            state = REJECTED if failure.rejected else WAITING
            db.execute(
                f"UPDATE alerts SET state = :state, reply = :reply, due = :due WHERE {_THIS}",
                {**this, "state": state, "reply": reply, "due": time.time() + failure.wait},
            )
        if not failure.rejected:
            return reply, failure.wait
        advice = "`gdn alerts STORE --resend` sends it again"
        log.warning("%s rejected alert %s (%s); %s", slot, alert["id"], reply, advice)
        return None, 0.0
