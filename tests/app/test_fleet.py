import pytest

from gdn.app.sources import FleetSite
from gdn.fleet import Fleet
from tests.app import pages
from tests.app.pages import open_page, run, tiles, url
from tests.fleet.plants import FAULTY, scored_fleet


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scored_fleet(tmp_path_factory.mktemp("fleet"))


def test_a_fleet_opens_on_its_ranking_with_a_way_into_each_asset(folder):
    app, summary = open_page(FleetSite(folder)), Fleet(folder).summary
    assert app.dataframe[0].value["asset"].tolist() == summary.index.tolist()
    assert (tiles(app)["In alarm"], tiles(app)["Without results"]) == ("1", "1")
    app = run(app.button("open-asset-0").click())
    assert (pages.title(app), url(app, "asset")) == (FAULTY, FAULTY)
    assert tiles(app)["Look at"] == "pressure"


@pytest.mark.parametrize(
    ("asked", "shown"), [("pump 3", "pump 3"), ("broken", FAULTY), ("../models", FAULTY)]
)
def test_the_url_picks_only_among_the_fleets_assets(folder, asked, shown):
    assert pages.title(open_page(FleetSite(folder), "overview", asset=asked)) == shown


def test_a_folder_of_models_shows_their_graphs(folder):
    site = FleetSite(folder.with_name("models"))
    assert "sensors" in open_page(site).dataframe[0].value
    nodes = pages.trace(pages.figures(open_page(site, "graph"))[0], "sensors")
    assert set(nodes["text"]) == {"speed", "flow", "pressure", "power"}
