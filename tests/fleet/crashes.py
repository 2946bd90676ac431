"""A worker plugin that ends its own worker at chosen assets."""

import os

from distributed import WorkerPlugin

from gdn.fleet.storage import Place


class Crashes(WorkerPlugin):
    """Dies at every file named "deadly", and once between a model and its receipt."""

    def __init__(self, marker):
        self.marker = marker

    def setup(self, worker):
        fetched, put = self.originals = Place.fetched, Place.put

        def fetched_or_die(place, copy):
            if place.path.endswith("deadly.csv"):
                os._exit(1)
            return fetched(place, copy)

        def put_or_die(place, file):
            put(place, file)
            if "/pump-1-" in place.path and not self.marker.exists():
                self.marker.touch()
                os._exit(1)

        Place.fetched, Place.put = fetched_or_die, put_or_die

    def teardown(self, worker):
        Place.fetched, Place.put = self.originals
