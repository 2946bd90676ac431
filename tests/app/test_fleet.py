import json
import shutil

import pandas as pd
import pytest

from gdn.app.sources import FleetSite
from gdn.fleet import Fleet
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, tiles, url
from tests.fleet.plants import FAULTY, scored_fleet


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scored_fleet(tmp_path_factory.mktemp("fleet"))


def test_a_fleet_opens_on_its_ranking_with_a_way_into_each_asset(folder):
    app, summary = open_page(FleetSite(folder)), Fleet(folder).summary
    assert app.dataframe[0].value["asset"].tolist() == summary.index.tolist()
    assert (tiles(app)["In alarm"], tiles(app)["Without results"]) == ("1", "1")
    app = run(labelled(app.button, "Open the asset ranked 1").click())
    assert (pages.title(app), url(app, "asset")) == (FAULTY, FAULTY)
    assert tiles(app)["Look at"] == "pressure"


@pytest.mark.parametrize(
    ("asked", "said"), [("broken", "broken.csv: is empty"), ("../models", "no asset “../models”")]
)
def test_a_link_to_an_asset_without_results_shows_no_other(folder, asked, said):
    app = open_page(FleetSite(folder), "overview", asset=asked)
    assert said in texts(app, "gdn-notice error")[0]
    assert (tiles(app), pages.figures(app), url(app, "asset")) == ({}, [], asked)


def rewritten(folder, to, **changes):
    """A copy with the healthy pumps, whose data is an hour old, and these changes to the first."""
    shutil.copytree(folder, to)
    manifest = json.loads((to / "fleet.json").read_text())
    last_row = str(pd.Timestamp.now("Asia/Tokyo") - pd.Timedelta("1h"))
    healthy = [row for row in manifest["assets"] if row["asset"] in ("pump 1", "pump 3")]
    first, second = (row | {"last_row": last_row} for row in healthy)
    (to / "fleet.json").write_text(json.dumps(manifest | {"assets": [first | changes, second]}))
    return FleetSite(to)


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({}, "Normal"),
        ({"last_row": "199"}, "Normal"),
        ({"last_row": "2024-02-13 03:19:00"}, "Stale"),
        ({"weak": True, "shortfall": 9.0, "message": "flow reads less"}, "Weak"),
        ({"status": "no_data", "message": "Stopped reporting"}, "No data"),
        ({"outcome": "absent", "message": "has no rows"}, "Absent"),
    ],
)
def test_only_fresh_and_sound_assets_are_green(folder, tmp_path, changes, word):
    site = rewritten(folder, tmp_path / "copy", **changes)
    app = open_page(site)
    table = app.dataframe[0].value.set_index("asset")
    assert table["state"].to_dict() == {"pump 1": word, "pump 3": "Normal"}
    assert table.loc["pump 3", "age"] in ("1 h", "61 min")
    assert bool(texts(app, "gdn-tile normal")) == (word == "Normal")
    for query in ({}, {"every": "30 d"}):
        app = open_page(site, "overview", asset="pump 1", **query)
        assert tiles(app).get("Status", "Absent") == word
        assert ("all clear" in texts(app, "remark")) == (word == "Normal")


def test_a_folder_of_models_shows_their_graphs(folder):
    site = FleetSite(folder.with_name("models"))
    assert "sensors" in open_page(site).dataframe[0].value
    nodes = pages.trace(pages.figures(open_page(site, "graph"))[0], "sensors")
    assert set(nodes["text"]) == {"speed", "flow", "pressure", "power"}


def test_another_sensitivity_keeps_an_assets_fleet_and_its_sums(folder):
    asset = FleetSite(folder).source(FAULTY)
    other = asset.with_sensitivity("30d")
    assert other.fleet is asset.fleet and other.sums is asset.sums
    assert other.memo is not asset.memo
    assert (asset.detector.false_alarm_every, other.detector.false_alarm_every) == (None, "30d")
