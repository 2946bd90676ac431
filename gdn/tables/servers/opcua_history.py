"""The raw history of OPC UA variables, in time order and in bounded memory."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from asyncua import ua

from gdn.errors import InputError
from gdn.tables.aligning.labels import SCAN
from gdn.tables.servers.opcua_nodes import Variable
from gdn.tables.servers.opcua_session import EPOCH, TICK, Session
from gdn.tables.time_axis import DAY

BLOCK_READINGS, SMALLEST_PAGE, LARGEST_PAGE = 200_000, 50, 5000
MOST_REQUESTS = 4  # under way at once, each with one continuation point at most
BAD = 0x80000000
_NOT_KEPT = {
    "BadHistoryOperationInvalid",
    "BadHistoryOperationUnsupported",
    "BadNotImplemented",
    "BadNotReadable",
    "BadNotSupported",
    "BadServiceUnsupported",
    "BadUserAccessDenied",
}


class Reading(NamedTuple):
    time: int  # microseconds since 1970
    sensor: int  # the variable's place
    value: float | str | None
    status: int = 0

    @classmethod
    def of(cls, sensor: int, given: ua.DataValue) -> "Reading":
        """Its time is 0 if the server gave none."""
        stamps: list[datetime | None] = [given.SourceTimestamp, given.ServerTimestamp]
        time = next(((one - EPOCH) // TICK for one in stamps if one and one > EPOCH), 0)
        value = given.Value.Value if given.Value else None
        if isinstance(value, int | float):
            value = float(value)
        elif not isinstance(value, str):
            value = value.Text if isinstance(value, ua.LocalizedText) else None
        # The low bits tell of limits and queues, and would pass for codes of OPC DA.
        return cls(
            time, sensor, value, given.StatusCode.value & 0xFFFF0000 if given.StatusCode else 0
        )

    @property
    def usable(self) -> float | str | None:
        return None if self.status >= BAD or self.value != self.value else self.value


def scan_end(time: int) -> int:
    """A place to cut after this time that parts no readings which count as of one moment."""
    return time - time % SCAN + SCAN


class History:
    """`unkept` gathers the variables that turn out to have no history, with the server's reason."""

    def __init__(self, session: Session, variables: Sequence[Variable]) -> None:
        self._session, self._variables = session, variables
        self._at_once = min(session.limits["history points"], MOST_REQUESTS)
        self._stamps = ua.TimestampsToReturn.Both
        self.unkept: dict[int, str] = {}

    def far_end(self) -> int:
        """Later than any reading, even from a device that takes local time for UTC."""
        return self._session.now() + DAY

    def before(self, ends: dict[int, int]) -> dict[int, Reading]:
        """Each variable's last reading before its end, if any.

        This reads backwards, because not every server honours ReturnBounds.
        """

        async def ask(sensor: int) -> list[Reading]:
            return (await self._page(sensor, ends[sensor] - 1, 0, 1))[0]

        pages = self._session.each(self._at_once, ask, [at for at, end in ends.items() if end > 1])
        return {one.sensor: one for page in pages for one in page if one.time < ends[one.sensor]}

    def blocks(self, starts: dict[int, int], end: int) -> Iterator[list[Reading]]:
        """The readings from each variable's start up to `end`. No scan is split between blocks."""
        size = min(max(BLOCK_READINGS // len(self._variables), SMALLEST_PAGE), LARGEST_PAGE)
        starts = {sensor: max(start, 0) for sensor, start in starts.items() if start < end}
        held: dict[int, list[Reading]] = {sensor: [] for sensor in starts}

        async def advance(sensor: int) -> None:
            start = starts.pop(sensor)
            found, is_full = await self._page(sensor, start, end, size)
            found = [one for one in found if start <= one.time < end]
            if len(found) > 1:  # the last time may have further readings, so it is read again
                starts[sensor] = found.pop().time
            elif found and is_full and found[0].time + 1 < end:
                starts[sensor] = found[0].time + 1
            held[sensor] += found

        while starts:
            first = min(starts.values())
            low = [at for at in starts if len(held[at]) <= size // 2 or starts[at] == first]
            self._session.each(self._at_once, advance, low)
            until, block = scan_end(min(starts.values())) - SCAN if starts else end, []
            for own in held.values():
                count = bisect_left(own, (until,))
                block += own[:count]
                del own[:count]
            if block:
                yield sorted(block)

    async def _page(
        self, sensor: int, start: int, end: int, size: int
    ) -> tuple[list[Reading], bool]:
        """About `size` readings from `start` towards `end`, and whether there were as many.

        They are in time order, one for each time. The continuation point is given up at the end,
        because a server has far fewer of them than variables.
        """
        details = ua.ReadRawModifiedDetails(
            False, EPOCH + start * TICK, EPOCH + end * TICK, size, False
        )
        found: list[Reading] = []
        point, name = None, ""
        while sensor not in self.unkept and len(found) < size:
            stamps = self._stamps
            result = await self._ask(sensor, details, point)
            point, name = result.ContinuationPoint, result.StatusCode.name
            if name == "BadTimestampNotSupported" and stamps == ua.TimestampsToReturn.Both:
                self._stamps = ua.TimestampsToReturn.Source
                continue
            if name in _NOT_KEPT:
                self.unkept[sensor] = name
            elif result.StatusCode.is_bad() and name != "BadNoData":
                raise InputError(f"refused the history of {self._variables[sensor]}: {name}")
            values = getattr(result.HistoryData, "DataValues", None) or []
            found += (Reading.of(sensor, one) for one in values)
            if not point:
                break
        if point:
            await self._ask(sensor, details, point, release=True)
        return sorted({one.time: one for one in found if one.time}.values()), len(found) >= size

    async def _ask(
        self,
        sensor: int,
        details: ua.ReadRawModifiedDetails,
        point: bytes | None,
        release: bool = False,
    ) -> ua.HistoryReadResult:
        node = ua.HistoryReadValueId(self._variables[sensor].id, ContinuationPoint=point)
        request = ua.HistoryReadParameters(details, self._stamps, release, [node])
        try:
            results = await self._session.services.history_read(request)
        except ua.UaStatusCodeError as error:  # of the whole service, not of the one node
            return ua.HistoryReadResult(ua.StatusCode(error.code))
        return results[0] if results else ua.HistoryReadResult()
