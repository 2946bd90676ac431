"""Each sensor's lasting departure, its tolerance, and what the model can see of it."""

from gdn.app import toolbar
from gdn.app.visit import Visit


def show(visit: Visit) -> None:
    toolbar.header(visit, "Health", visit.source.name)
