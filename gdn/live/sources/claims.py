"""Keeps two devices that send the same name from feeding one sensor."""

from dataclasses import asdict, dataclass, field
from typing import Any

from gdn.live.sources.base import log

KEY = "origin of "  # in a source's positions, before the sensor
SECOND, HOUR = 10**6, 3600 * 10**6
OFF_BEAT = 0.1  # of an interval
SILENT_INTERVALS = 3
MOST_RIVALS = 100


@dataclass
class _Claim:
    owner: str
    heard: int  # the time of the owner's last reading
    offered: int  # and of anyone's
    interval: int | None = None  # between the owner's last two
    beat: int | None = None  # between anyone's last two
    refused: list[str] = field(default_factory=list)  # since the owner was last heard
    rivals: list[str] = field(default_factory=list)  # seen sending alongside the owner


class Claims:
    """A sensor belongs to the first origin that gives it.

    Another takes it over by keeping the beat, as one feed does whose topic changes, or once the
    owner has fallen silent. One that has sent alongside the owner never does.
    """

    def __init__(self, positions: dict[str, Any]) -> None:
        self._claims = {
            key.removeprefix(KEY): _Claim(**saved)
            for key, saved in positions.items()
            if key.startswith(KEY)
        }
        self._changed: set[str] = set()
        self._told: set[str] = set()

    def refusal(self, sensor: str, origin: str, time: int, own_time: bool) -> str:
        """Why this reading is not the sensor's, or "" if it is. Times are microseconds."""
        claim = self._claims.get(sensor)
        if claim is None:
            self._claims[sensor] = _Claim(origin, time, time)
            self._changed.add(sensor)
            return ""
        beat = time - claim.offered
        if origin != claim.owner:
            self._changed.add(sensor)
            if origin not in claim.rivals and _goes_on(claim, time, own_time):
                claim.owner, claim.refused = origin, []
        claim.offered, claim.beat = time, beat
        if origin != claim.owner:
            if origin not in claim.rivals and origin not in claim.refused:
                claim.refused = [*claim.refused, origin][-MOST_RIVALS:]
            return self._tell(sensor, claim.owner, origin)
        if claim.refused:
            claim.rivals, claim.refused = (claim.rivals + claim.refused)[-MOST_RIVALS:], []
            self._changed.add(sensor)
        if time > claim.heard:
            claim.interval = time - claim.heard
        claim.heard = time
        return ""

    def changes(self) -> dict[str, Any]:
        """The positions to save since the last call."""
        changed, self._changed = self._changed, set()
        return {KEY + sensor: asdict(self._claims[sensor]) for sensor in changed}

    def _tell(self, sensor: str, owner: str, other: str) -> str:
        problem = (
            f"{sensor!r} comes from both {owner!r} and {other!r}, and only the first is used; "
            "narrow the topic, or put the device's name into the sensor's"
        )
        if sensor not in self._told:
            self._told.add(sensor)
            log.warning("%s", problem)
        return problem


def _goes_on(claim: _Claim, time: int, own_time: bool) -> bool:
    beat = time - claim.offered
    if beat >= (1 if own_time else SECOND):
        if claim.beat is None and own_time:
            return True
        if claim.beat is not None and abs(beat - claim.beat) <= OFF_BEAT * beat:
            return True
    patience = SILENT_INTERVALS * (claim.interval or HOUR)
    return time - claim.heard > (patience if own_time else max(patience, HOUR))
