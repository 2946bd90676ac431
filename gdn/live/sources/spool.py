"""Messages on disk between the broker and the store.

A broker sends only a few messages ahead of their acknowledgements: 20 with MQTT 3.1.1 on
Mosquitto. Saving them here takes far less time than scoring them, so they are acknowledged sooner.
"""

import sqlite3
import threading
import zlib
from pathlib import Path
from typing import NamedTuple

from gdn.live.sources.messages import Message

MOST_IN_FLIGHT = 20_000  # a message can come again only this many places after itself
MOST_TAKEN, MOST_TAKEN_BYTES = 20_000, 2**24
_TABLES = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS messages (number INTEGER PRIMARY KEY, topic, payload, arrived, retained);
CREATE TABLE IF NOT EXISTS packets (id INTEGER PRIMARY KEY, number, digest);
"""


class Packet(NamedTuple):
    message: Message
    id: int  # 0 at QoS 0
    again: bool  # the broker may have sent it before


class Spool:
    """Numbers messages in their order. The store has those up to `stored`. For any thread."""

    def __init__(self, path: Path | None, session: str, stored: int) -> None:
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False)
        self._lock, self.stored = threading.Lock(), stored
        self._db.executescript(_TABLES)
        mark = zlib.crc32(session.encode()) >> 1
        if self._db.execute("PRAGMA user_version").fetchone()[0] != mark:  # another store's
            self._db.executescript(
                f"DELETE FROM messages; DELETE FROM packets; PRAGMA user_version = {mark}"
            )
        (last,) = self._db.execute("SELECT max(number) FROM messages").fetchone()
        self._last = max(last or 0, stored)

    @property
    def waiting(self) -> int:
        return self._last - self.stored

    def add(self, packets: list[Packet]) -> None:
        """Save what has not come before, and drop what the store has."""
        with self._lock:
            last = self._last
            with self._db as db:
                db.execute("DELETE FROM messages WHERE number <= ?", [self.stored])
                messages, seen = [], []
                for packet in packets:
                    message = packet.message
                    digest = zlib.crc32(message.payload, zlib.crc32(message.topic.encode()))
                    if not (packet.again and self._has(packet.id, digest)):
                        last += 1
                        messages.append((last, *vars(message).values()))
                        seen.append((packet.id, last, digest))
                db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", messages)
                db.executemany("REPLACE INTO packets VALUES (?, ?, ?)", seen)
            self._last = last

    def take(self) -> tuple[list[Message], int]:
        """The next messages that the store lacks, and the number of the last."""
        query = "SELECT * FROM messages WHERE number > ? ORDER BY number LIMIT ?"
        with self._lock:
            messages, size, last = [], 0, self._last
            found = self._db.execute(query, [self.stored, MOST_TAKEN])
            while size < MOST_TAKEN_BYTES and (rows := found.fetchmany(100)):
                messages += [Message(*row[1:]) for row in rows]
                size, last = size + sum(len(row[2]) for row in rows), rows[-1][0]
            found.close()
        return messages, last

    def close(self) -> None:
        self._db.close()

    def _has(self, packet: int, digest: int) -> bool:
        query = "SELECT 1 FROM packets WHERE id = ? AND digest = ? AND number > ?"
        since = self._last - MOST_IN_FLIGHT
        return self._db.execute(query, [packet, digest, since]).fetchone() is not None
