"""What a column's name says about it."""

import re

_LABEL_WORDS = (
    "label labels labeled labelled anomaly anomalies anomalous attack attacks outlier outliers "
    "changepoint changepoints groundtruth abnormal"
)
_LABELS = frozenset(_LABEL_WORDS.split())
# These name a label only on their own: "fault" does, "fault_current" is a sensor.
_BARE_LABELS = re.compile(
    r"(is|has)?(att|fault|faulty|failure|class|target|normal|incident|changepoint|event|ytrue)"
    r"(flag|number|type|class|id)?"
)
# A weather service's "temperature anomaly" and a wing's "angle of attack" are measurements.
_MEASURED = re.compile(r"angle|temp|sst|speed|rate|count|pressure|printer|level")
_SERIES = re.compile(r'\{.*=".*"\}|label_(replace|join)\(')  # Prometheus has labels of its own
_REMARKS = {"comment", "comments", "note", "notes", "remark", "remarks", "description", "message"}
_TIME_NAME = re.compile(
    r"(local|utc|lst|unix|epoch|event|sample|log|record|source|elapsed)?"
    r"(t|ts|time|date|datetime|timestamp|tstamp|epoch|zeit|zeitstempel|datum|datumzeit|uhrzeit"
    r"|fecha|hora|ora|fechahora|heure|horodatage|tijd|日時|時刻|时间|created(at)?|lastchanged)"
    r"(utc|gmt|lst|local|unix|epoch)?(s|sec|seconds|ms|millis|us|ns|min|h)?"
)


def name_words(name: object) -> list[str]:
    """The lower-case words of a name: "ATT_FLAG" and "attFlag" both give att, flag."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def plain_name(name: object) -> str:
    """A name without case, spaces or punctuation."""
    return "".join(name_words(name))


def is_label(name: object) -> bool:
    """Whether a column of this name marks known anomalies, and so must not be a sensor."""
    if _SERIES.search(str(name)):
        return False
    plain = plain_name(name)
    if (
        _BARE_LABELS.fullmatch(plain)
        or "groundtruth" in plain
        or plain.removeprefix("is") in _LABELS
    ):
        return True
    return not _LABELS.isdisjoint(name_words(name)) and not _MEASURED.search(plain)


def is_remark(name: object) -> bool:
    """Whether words in a column of this name are what people wrote, and no states."""
    return not _REMARKS.isdisjoint(name_words(name))


def is_time_name(name: object) -> bool:
    """Whether a column of this name is meant as the time axis; "cycle_time" is a sensor."""
    if name in ("T", "Ts"):  # temperatures
        return False
    return _TIME_NAME.fullmatch(plain_name(name)) is not None
