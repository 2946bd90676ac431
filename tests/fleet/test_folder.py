import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from gdn import InputError
from gdn.fleet import Fleet, is_fleet
from gdn.fleet.folder import asset_folder
from tests.fleet.plants import FAULTY, PUMPS, pump, scored_fleet


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return scored_fleet(tmp_path_factory.mktemp("fleet"))


@settings(derandomize=True, deadline=None)
@given(st.text(max_size=300))
def test_folders_are_plain_and_distinct_on_any_disk(name):
    assert re.fullmatch(r"assets/[a-z0-9][a-z0-9-]{17,56}", asset_folder(name))
    alike = {name, name.upper(), name.lower(), name + ".", name + " ", "../" + name}
    assert len({asset_folder(one).casefold() for one in alike}) == len(alike)


def test_a_scored_folder_gives_each_asset_back(results):
    fleet = Fleet(results)
    assert fleet.scored
    assert fleet.assets[0] == FAULTY
    assert list(fleet.summary.index) == [*fleet.assets, "broken"]
    assert_frame_equal(fleet.readings(FAULTY), pump(FAULTY, recent=True), check_freq=False)
    result = fleet.result(FAULTY)
    assert_frame_equal(fleet.incidents(FAULTY), result.incidents)
    assert_frame_equal(fleet.scores(FAULTY), result.scores, check_categorical=False)
    normal = 100 * (result.scores["status"] == "normal").mean()
    assert fleet.summary.loc[FAULTY, "health"] == pytest.approx(normal)


def test_what_cannot_be_opened_says_why(results):
    models = Fleet(results.with_name("models"))
    assert (models.scored, models.assets) == (False, list(PUMPS))
    with pytest.raises(InputError, match="only models"):
        models.readings(FAULTY)
    with pytest.raises(InputError, match="is empty"):
        Fleet(results).detector("broken")
    with pytest.raises(InputError, match="has no asset"):
        Fleet(results).scores("../models")


@pytest.mark.parametrize(
    ("manifest", "message"),
    [(None, "is not a folder"), ("[", "damaged"), (json.dumps({"format": 2}), "newer gdn")],
)
def test_other_folders(manifest, message, tmp_path):
    if manifest:
        (tmp_path / "fleet.json").write_text(manifest)
    assert is_fleet(tmp_path) == bool(manifest)
    with pytest.raises(InputError, match=message):
        Fleet(tmp_path)


def test_without_dask_folders_open_and_runs_say_what_to_install(results):
    code = (
        "import sys; sys.modules.update(dask=None, distributed=None, fsspec=None);"
        "from gdn.fleet import Fleet; from gdn.cli.main import main;"
        "print(len(Fleet(sys.argv[1]).scores('pump 1')));"
        "sys.exit(main(['fleet', 'fit', 'data', '--out', 'models']))"
    )
    done = subprocess.run([sys.executable, "-c", code, results], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "200\n")
    assert re.fullmatch(r"gdn: error: fleets need Dask.*pip install.*\n", done.stderr)
