"""Files, stores and a fleet's assets give pages the same tables."""

import numpy as np
import pytest

from gdn.app.sources import FleetSite, StoreSource, score_table
from gdn.live.monitor import record
from tests.charts import plant
from tests.fleet.plants import FAULTY, scored_fleet

PARTS = ("readings", "expected", "expected_low", "expected_high", "sensor_scores")


@pytest.fixture(scope="module", params=["file", "store", "asset"])
def case(request, tmp_path_factory):
    """A source, and the result that it should agree with."""
    folder = tmp_path_factory.mktemp("source")
    if request.param == "asset":
        site = FleetSite(scored_fleet(folder))
        return site.source(FAULTY), site.fleet.result(FAULTY)
    data = plant.tables()[1].copy()
    data.loc[data.index[50], plant.TEX] = -9999
    result = plant.detector().detect(data)
    assert np.isnan(result.readings[plant.TEX].iloc[50])
    if request.param == "file":
        return score_table("x", plant.detector(), data), result
    record(plant.detector(), data, folder / "monitor.db")
    return StoreSource(folder / "monitor.db"), result


@pytest.mark.parametrize("part", PARTS)
def test_some_rows_and_sensors_of_each_part(case, part):
    source, result = case
    whole = getattr(result, part)
    for sensors in (None, list(whole)[::-3], list(whole)[:1], []):
        found = source.table(part, *whole.index[[20, 90]], sensors)
        wanted = whole.iloc[20:91] if sensors is None else whole.iloc[20:91][sensors]
        assert list(found) == list(wanted)
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
