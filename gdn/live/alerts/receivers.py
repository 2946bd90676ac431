"""Who gets the alerts. Addresses hold secrets, so a receiver is known only by its slot."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

from gdn.errors import InputError
from gdn.live.alerts.replies import Failure
from gdn.live.alerts.webhook import Webhook

_DISCORD = re.compile(r"^https://(\w+\.)?discord(app)?\.com/api(/v\d+)?/", re.IGNORECASE)
_TEAMS = re.compile(r"^https://[\w.-]+\.(logic\.azure|(power|apps)platform)\.", re.IGNORECASE)


class Receiver(Protocol):
    kind: str
    url: str

    def send(self, alert: dict[str, Any]) -> Failure | None:
        """Try once; None means that the alert arrived."""


def receivers(webhook: str | None, notify: Sequence[str]) -> dict[str, Receiver]:
    """By slot, such as "webhook", "discord" and "mailto-2"."""
    found: list[Receiver] = []
    if webhook:
        has_own_form = _DISCORD.match(webhook) or _TEAMS.match(webhook)
        found.append((_service(webhook) if has_own_form else None) or Webhook(webhook))
    for place, url in enumerate(dict.fromkeys(notify), 1):
        if (service := _service(url)) is None:
            raise InputError(
                f"address {place} to notify is not one that Apprise can use, such as "
                "slack://A/B/C or mailtos://USER:PASSWORD@HOST; for plain JSON, use --webhook"
            )
        found.append(service)
    slots, seen = {}, Counter[str]()
    for receiver in found:
        seen[receiver.kind] += 1
        slots[f"{receiver.kind}-{seen[receiver.kind]}".removesuffix("-1")] = receiver
    return slots


def _service(url: str) -> Receiver | None:
    from gdn.live.alerts.services import Service

    return Service.at(_DISCORD.sub("https://discord.com/api/", url))
