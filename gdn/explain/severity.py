"""How much an incident matters, whatever the sensitivity."""

import numpy as np
import pandas as pd

from gdn.explain.incidents import LONG_AGO, Incident
from gdn.scoring.alarms import ALARM

SEVERITIES = ("low", "medium", "high")
LOW, MEDIUM, HIGH = range(len(SEVERITIES))
STRONG = 8  # rows at twice the default threshold's height; one at four times is enough
LARGE = 30  # bands
LASTING_ROWS, LASTING = 256, pd.Timedelta(12, "h")


def force(heights: np.ndarray, frozen: np.ndarray) -> np.ndarray:
    """What each row adds to an incident's force, from its sensors' new score."""
    return np.where((heights >= 4) | frozen, STRONG, heights >= 2)


def lasting_rows(step: pd.Timedelta | None) -> float:
    return LASTING_ROWS if step is None else float(np.clip(LASTING / step, 12, LASTING_ROWS))


def severity(incident: Incident, lasting: float) -> int:
    """High if it is strong and also large or lasting. Low if it is drift and never was strong."""
    if incident.missing:
        return incident.first_severity
    if incident.force >= STRONG:
        return HIGH if incident.size >= LARGE or incident.rows >= lasting else MEDIUM
    return MEDIUM if incident.status == ALARM else LOW


def worsened(incident: Incident, lasting: float) -> int:
    """How often it has got much worse or reached a higher severity."""
    highest = max(severity(incident, lasting), incident.alarm_count != LONG_AGO)
    return incident.leaps + max(highest - incident.first_severity, 0)
