"""Sending an alert through Apprise: Slack, Teams, Discord, PagerDuty, e-mail and others.

Apprise says only whether a message arrived. To learn the reply, the two calls that all its HTTP
and SMTP traffic passes through are wrapped; outside `Service.send` they behave as before.
"""

import html
import re
import smtplib
from contextvars import ContextVar
from typing import Any

import requests
from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import convert_between
from apprise.logger import quiet_logs
from requests.adapters import HTTPAdapter

from gdn.live.alerts.replies import Failure

TYPES = {"low": NotifyType.INFO, "medium": NotifyType.WARNING, "high": NotifyType.FAILURE}
LOGIN_CODES = (530, 534, 535)  # SMTP: not the fault of one alert
_ASSET = AppriseAsset(
    app_id="gdn",
    app_desc="gdn",
    image_url_mask="",
    image_url_logo="",
    http_redirects=False,  # a redirected POST would arrive without the alert
    interpret_emojis=False,
)
_heard: ContextVar[list[Failure] | None] = ContextVar("heard", default=None)


class Service:
    def __init__(self, url: str, plugin: NotifyBase) -> None:
        self.url, self._plugin = url, plugin
        self.kind = plugin.url(privacy=True).partition(":")[0]

    @classmethod
    def at(cls, url: str) -> "Service | None":
        """The service, or None if Apprise cannot use the address."""
        with quiet_logs():  # Apprise's log quotes addresses
            plugin = Apprise.instantiate(url, _ASSET)
        return None if plugin is None else cls(url, plugin)

    def send(self, alert: dict[str, Any]) -> Failure | None:
        plugin, event, incident = self._plugin, alert["event"], alert["incident"]
        if self.kind == "pagerduty":  # success then resolves what the same key triggered
            vars(plugin).update(action="map", dedup=alert["id"].partition(f"-{event}")[0])
        severity = incident.get("severity", "medium")  # format 1 queued alerts without it
        form = plugin.resolve_format(NotifyFormat.TEXT)
        markup = NotifyFormat.MARKDOWN if self.kind == "discord" else form  # even in its "text"
        text = f"{html.unescape(alert['text'])} Source: {alert['source']}"
        text = re.sub("[@<]", "\\g<0>\N{ZERO WIDTH SPACE}", text)  # all mentions begin with these
        heard = [Failure("no answer")]
        listening = _heard.set(heard)
        try:
            with quiet_logs():
                arrived = plugin.notify(
                    title=f"gdn: incident {incident['id']} {event}",
                    body=convert_between(NotifyFormat.TEXT, markup, text),
                    notify_type=NotifyType.SUCCESS if event == "closed" else TYPES[severity],
                    body_format=form,
                    overflow="truncate",
                    body_passthrough=False,
                )
        except Exception as error:  # a plugin's fault must not end the deliveries
            return Failure(type(error).__name__)
        finally:
            _heard.reset(listening)
        return None if arrived else heard[-1]


def _hear_http(self: HTTPAdapter, *args: Any, **options: Any) -> requests.Response:
    if (heard := _heard.get()) is None:
        return _send_http(self, *args, **options)
    try:
        response = _send_http(self, *args, **options)
        status, body = response.status_code, response.content
    except requests.RequestException as error:
        heard.append(Failure(type(error).__name__))
        raise
    heard.append(Failure.of_http(status, body, response.headers.get("Retry-After")))
    if status == requests.codes.too_many_requests:  # the queue does the waiting, not the plugin
        raise requests.RequestException
    return response


def _hear_smtp(self: smtplib.SMTP) -> tuple[int, bytes]:
    code, text = _read_smtp(self)
    if code >= 400 and (heard := _heard.get()) is not None:
        reply = f"SMTP {code} {text.decode(errors='replace')}"
        heard.append(Failure(reply, rejected=code >= 500 and code not in LOGIN_CODES))
    return code, text


_send_http, _read_smtp = HTTPAdapter.send, smtplib.SMTP.getreply
HTTPAdapter.send = _hear_http  # type: ignore[method-assign]
smtplib.SMTP.getreply = _hear_smtp  # type: ignore[method-assign]
