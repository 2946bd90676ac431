"""What a receiver answered to an alert, and what that means for the alert."""

import re
import time
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from urllib.parse import unquote

REJECTIONS = (400, 413, 422)  # the fault of one alert, which must not hold up the others
LONGEST_WAIT = 86_400.0
READ_BYTES, SHOWN_CHARACTERS = 16_384, 300
SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Failure:
    """Why an alert did not arrive. Unless `rejected`, it is tried again, but not within `wait`."""

    reply: str
    rejected: bool = False
    wait: float = 0.0

    @classmethod
    def of_http(cls, status: int, body: bytes, retry_after: str | None) -> "Failure":
        """A 2xx status gets here when the service has put its refusal in the body."""
        reply = f"HTTP {status} {body[:READ_BYTES].decode(errors='replace')}"
        return cls(reply, status in REJECTIONS or status < 300, seconds_to_wait(retry_after))


def seconds_to_wait(retry_after: str | None) -> float:
    """The header Retry-After, which holds seconds or a date; 0 if it holds neither."""
    text = (retry_after or "").strip()
    try:
        if re.fullmatch(r"[\d.]+", text):
            seconds = float(text)
        else:
            date = parsedate_to_datetime(text)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0
    return min(max(seconds, 0.0), LONGEST_WAIT)


def scrubbed(reply: str, url: str) -> str:
    """A reply as one short line, without any part of the address: each may be a secret."""
    address = url.partition("://")[2]
    parts = {part for part in re.split(r"[/:@?&=,#]", address) if len(part) >= SHORTEST_SECRET}
    parts.update(re.findall(r"^[^/:@]*:([^/@]+)@", address))  # a password of any length
    for part in sorted(parts | set(map(unquote, parts)), key=len, reverse=True):
        reply = re.sub(re.escape(part), "…", reply, flags=re.IGNORECASE)
    return one_line(reply)[:SHOWN_CHARACTERS]


def one_line(text: str) -> str:
    line = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(line.split())
