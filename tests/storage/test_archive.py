import pickle

import pandas as pd
import pytest
import safetensors
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import Detector, InputError
from gdn.storage import archive
from tests.plant import added, process


def test_saved_model_scores_the_same_and_keeps_its_keywords(tmp_path):
    names = {"s0": "流量", "s1": "=a,b"}
    history, data = (process(1000, seed).rename(columns=names) for seed in (0, 1))
    detector = Detector(false_alarm_every=pd.Timedelta("2D"), inputs=("s2",), off_when="s3 < 8")
    detector.fit(history).save(tmp_path / "plant.gdn")
    loaded, data = Detector.load(tmp_path / "plant.gdn"), added(data, "流量", 500, 600, 3)
    for table in ("scores", "expected", "incidents"):
        pd.testing.assert_frame_equal(*(getattr(d.detect(data), table) for d in (detector, loaded)))
    pd.testing.assert_frame_equal(loaded.graph_, detector.graph_)
    assert (loaded.fingerprint_, loaded.inputs) == (detector.fingerprint_, ["s2"])
    with safetensors.safe_open(tmp_path / "plant.gdn", "numpy") as file:
        assert '"format": 2' in file.metadata()["gdn"]


def test_newer_format_says_to_upgrade(fitted, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 3)
        newer = fitted.to_bytes()
    with pytest.raises(InputError, match=r"newer gdn.*upgrade"):
        Detector.from_bytes(newer)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_is_an_input_error_or_changes_nothing(fitted, place, cut):
    data = bytearray(fitted.to_bytes())
    at = int(place * len(data))
    data[at] ^= 0x10
    try:
        loaded = Detector.from_bytes(bytes(data[:at] if cut else data), name="plant.gdn")
    except InputError as error:
        assert str(error).startswith("plant.gdn ")
    else:  # such as the note of which version wrote it
        assert loaded.to_bytes() == fitted.to_bytes()


def test_loading_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "plant.gdn").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="is not a gdn model"):
        Detector.load(tmp_path / "plant.gdn")
    assert not (tmp_path / "ran").exists()


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "data.csv").open("wb") as file:
        file.truncate(2**32)
    with pytest.raises(InputError, match="far larger"):
        Detector.load(tmp_path / "data.csv")
