from collections import Counter

import numpy as np
import pandas as pd

from gdn.fleet.folder import incidents_from
from gdn.fleet.summary import condition, summary_table, unfinished


def test_the_worst_incident_is_open_and_the_most_severe():
    rows = [
        (False, "high", 90.0, ["a"], "over"),
        (True, "high", np.nan, [], "blank feed"),
        (True, "medium", 50.0, ["b"], "spike"),
        (True, "low", 70.0, ["c"], "warming"),
    ]
    incidents = pd.DataFrame(rows, columns=["open", "severity", "peak_score", "sensors", "summary"])
    facts = condition(Counter(normal=1), pd.Series({"status": "no_data"}), incidents)
    assert (facts["message"], facts["top_sensor"]) == ("blank feed", None)


def test_incidents_stored_without_a_severity_get_one():
    stored = pd.DataFrame({"status": ["alarm", "drift"], "sensors": [["a"], ["b"]]})
    table = incidents_from(stored.to_parquet())
    assert table[["severity", "worsened"]].to_numpy().tolist() == [["medium", 0], ["low", 0]]


def test_open_incidents_rank_first_then_low_health():
    facts = {
        "well": (100, 0),
        "was ill": (40, 0),
        "ill": (90, 1),
        "worse": (80, 2),
        "off": (None, 0),
    }
    records = [
        {"asset": asset, "outcome": "done", "health": health, "open_incidents": count}
        for asset, (health, count) in facts.items()
    ]
    ranked = summary_table("score", [unfinished("bad", "failed", "why"), *records])
    assert list(ranked.index) == ["worse", "ill", "was ill", "well", "off", "bad"]
