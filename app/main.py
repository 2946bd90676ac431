"""The dashboard's entry: the pages, and which source they read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from gdn.app import address, parts, scripts, wording
from gdn.app.sources import FleetSite, Site, Source
from gdn.app.sources.turns import TURNS
from gdn.app.views import fleet, graph, health, incident, monitor, overview, sensors, workbench
from gdn.app.visit import Visit
from gdn.errors import InputError

HERE = Path(__file__).parent
VIEWS: dict[str, tuple[str, str, Callable[[Visit], None]]] = {
    "overview": ("Overview", "monitor_heart", overview.show),
    "incident": ("Incident", "troubleshoot", incident.show),
    "health": ("Health", "health_metrics", health.show),
    "graph": ("Sensor graph", "hub", graph.show),
    "sensors": ("Sensors", "sensors", sensors.show),
    "data": ("Data and model", "upload_file", workbench.show),
}
# The others would lose the visitor's place.
SELF_REFRESHING = ("overview", "incident", "health", "sensors")


@TURNS.page()
def dashboard(site: Site) -> None:
    """Draw the page that the visitor is on."""
    st.set_page_config(page_icon=str(HERE / "icon.svg"), layout="wide")
    st.logo(str(HERE / "icon.svg"))
    for sheet in sorted(HERE.glob("*.css")):
        st.html(sheet)
    address.load()
    pages: dict[str, Any] = {}
    if isinstance(site, FleetSite):
        pages["fleet"] = _page("fleet", "Fleet", "factory", partial(fleet.show, site, pages))
    for name, (title, icon, _) in VIEWS.items():
        pages[name] = _page(name, title, icon, partial(_show, site, pages, name))
    page = st.navigation(list(pages.values()), position="top")
    scripts.guide_navigation()
    above = st.container()
    try:
        workbench.banner()
        page.run()
    except InputError as error:
        parts.notice("This cannot be shown.", wording.sentence(error), "error")
    with above:
        for title, text in address.remarks(page.title):
            parts.notice(title, text, "warning")
    address.save()


def _page(name: str, title: str, icon: str, show: Callable[[], None]) -> Any:
    return st.Page(show, title=title, icon=f":material/{icon}:", url_path=name)


def _show(site: Site, pages: dict[str, Any], name: str) -> None:
    source: Source | None = workbench.own_source()
    if source is None:
        source = fleet.asset_source(site) if isinstance(site, FleetSite) else site
    visit = Visit(source, pages)
    if visit.live:
        monitor.banner(visit, refresh=name in SELF_REFRESHING)
    VIEWS[name][2](visit)
