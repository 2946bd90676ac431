"""Running the dashboard's pages without a browser, and reading what they show."""

import html
import json
import re

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from gdn.app.sources import score_table
from tests.charts import plant


def plant_site():
    history, recent = plant.tables()
    return score_table("recent <b>.csv", plant.detector(), recent, history)


def open_page(site, page=None, **query):
    def script():
        import streamlit as st

        from gdn.app.main import dashboard

        dashboard(st.session_state["site"])

    app = AppTest.from_function(script, default_timeout=60)
    app.session_state["site"] = site
    for key, value in query.items():
        app.query_params[key] = value if isinstance(value, list) else str(value)
    return go(app, page)


def go(app, page):
    """AppTest.switch_page knows only pages that are files."""
    if page:
        app._page_hash = calc_hash(page)
    return run(app)


def run(app_or_widget):
    app = app_or_widget.run()
    assert not app.exception, "\n".join(
        [*app.exception[0].stack_trace[-6:], app.exception[0].message]
    )
    return app


def labelled(widgets, label):
    (found,) = [widget for widget in widgets if widget.label == label]
    return found


def texts(app, kind):
    """The text of each element of this class."""
    markup = "".join(element.value for element in app.html)
    found = re.findall(rf'<(\w+) class="{kind}(?: [^"]*)?">(.*?)</\1>', markup)
    return [html.unescape(re.sub("<[^>]*>", "", inside)) for _, inside in found]


def title(app):
    return html.unescape(
        re.search('<h1 class="">(.*?)</h1>', "".join(e.value for e in app.html))[1]
    )


def tiles(app):
    return dict(zip(texts(app, "name"), texts(app, "value"), strict=True))


def figures(app):
    return [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]


def trace(figure, name):
    return next(trace for trace in figure["data"] if trace.get("name") == name)


def url(app, key):
    value = app.query_params.get(key)
    return value[0] if isinstance(value, list) else value
