from gdn.fleet.summary import summary_table, unfinished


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
