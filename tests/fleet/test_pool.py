"""Like assets with one model, and shared columns."""

import numpy as np
import pandas as pd
import pytest

from gdn import InputError
from gdn.cli.main import main
from gdn.fleet import Fleet, fit_fleet, score_fleet
from gdn.fleet.assets import DataFile, Files
from gdn.fleet.peers import compared
from gdn.fleet.pool import MOST_ASSETS, _sample, drawn
from gdn.fleet.shared import Shared
from gdn.fleet.storage import Place
from gdn.fleet.tasks import Job
from tests.fleet.plants import QUICK

TIMES = pd.date_range("2024-05-01", periods=1000, freq="15min", name="time")
HISTORY, RECENT = slice(700), slice(700, None)
GAINS = {"a": 1, "b": 1.01, "c": 0.99, "d": 1.005, "weak": 0.9}


def weather():
    rng = np.random.default_rng(0)
    wind = 8 + 3 * np.sin(np.arange(len(TIMES)) / 17) + rng.normal(0, 0.5, len(TIMES))
    return pd.DataFrame({"wind": wind, "site": "north"}, TIMES).round(3)


def turbine(name, gain):
    rng = np.random.default_rng(list(name.encode()))
    power = 50 * gain * weather()["wind"] + rng.normal(0, 4, len(TIMES))
    current = power / 7 + rng.normal(0, 0.1, len(TIMES))
    return pd.DataFrame({"power": power, "current": current, "site": "north"}).round(3)


def write(folder, frames):
    folder.mkdir()
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv")
    return folder


def turbines(rows, **more):
    return {name: turbine(name, gain).iloc[rows] for name, gain in (GAINS | more).items()}


@pytest.fixture(scope="module")
def pool(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    odd = {"odd": turbine("odd", 1).drop(columns="current").iloc[HISTORY]}
    data = write(folder / "data", turbines(HISTORY) | odd)

    def fit(pooled=True):
        options = {"shared": weather(), "settings": QUICK, "client": client}
        return fit_fleet(data, folder / "models", pooled=pooled, **options)

    return folder / "models", fit(), fit


def test_one_model_serves_the_assets_that_are_alike(pool):
    models, summary, fit = pool
    assert summary["outcome"].to_dict() == dict.fromkeys(GAINS, "done") | {"odd": "failed"}
    assert "current" in summary.loc["odd", "message"]
    fleet = Fleet(models)
    assert fleet.detector("a").fingerprint_ == fleet.detector("weak").fingerprint_
    assert fleet.detector("a").sensor_info_.loc["wind", "role"] == "input"
    assert fit().loc["a", "outcome"] == "unchanged"
    with pytest.raises(InputError, match="holds one pooled model"):
        fit(pooled=False)


def test_weak_new_and_silent_assets(pool, client, tmp_path):
    frames = turbines(RECENT, new=1, stopped=1, blank=1)
    frames["stopped"] = frames["stopped"].iloc[:150]
    frames["blank"] = frames["blank"].copy()
    frames["blank"].iloc[150:, :2] = np.nan
    del frames["d"]
    weather().to_csv(tmp_path / "weather.csv")
    data, out = write(tmp_path / "data", frames), tmp_path / "out"
    for outcome in ("done", "unchanged"):
        ranking = score_fleet(pool[0], data, out, shared=tmp_path / "weather.csv", client=client)
        assert ranking.index[0] == "weak" and list(ranking.index[ranking["weak"]]) == ["weak"]
        assert ranking.loc["weak", "shortfall"] == pytest.approx(10, abs=1)
        assert set(ranking.index[1:3]) == {"stopped", "blank"}
        assert ranking["status"].iloc[1:3].tolist() == ["no_data"] * 2
        assert ranking["health"].iloc[1:3].max() < 55
        assert ranking.loc["stopped", "message"].count("Stopped reporting") == 1
        assert ranking.loc[["new", "d"], "outcome"].tolist() == [outcome, "absent"]
    fleet = Fleet(out)
    pd.testing.assert_frame_equal(fleet.summary, ranking)
    assert fleet.scores("new")["score"].notna().all() and ranking.loc["new", "health"] > 95
    assert np.allclose(fleet.result("new").scores["score"], fleet.scores("new")["score"])
    (data / "new.csv").unlink()
    ranking = score_fleet(pool[0], data, out, shared=weather(), client=client)
    assert ranking.loc["new", "outcome"] == "absent"


def test_an_asset_alone_is_measured_against_the_yardstick(pool, client, tmp_path):
    data = write(tmp_path / "data", {"new": turbine("new", 0.8).iloc[RECENT]})
    ranking = score_fleet(pool[0], data, tmp_path / "out", shared=weather(), client=client)
    assert ranking.loc["new", "weak"]
    assert ranking.loc["new", "shortfall"] == pytest.approx(20, abs=2)


def test_scoring_needs_the_shared_table_at_its_times(pool, client, tmp_path):
    data = write(tmp_path / "data", {"a": turbine("a", 1).iloc[RECENT]})

    def score(shared):
        return score_fleet(pool[0], data, tmp_path / "out", shared=shared, client=client).loc["a"]

    with pytest.raises(InputError, match="--with"):
        score(None)
    with pytest.raises(InputError, match="is not a file"):
        score(tmp_path / "mistyped.csv")
    with pytest.raises(InputError, match="no column of times"):
        score(weather().reset_index(drop=True))
    assert "no readings at its times" in score(weather().iloc[:600])["message"]
    assert "time zone" in score(weather().tz_localize("UTC"))["message"]
    assert "has too: power" in score(weather().assign(power=np.arange(1000) % 7))["message"]
    assert score(weather().iloc[:900])["notes"] == "no shared readings for 99 rows"


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("seed", range(3))
def test_a_row_never_takes_a_later_or_a_stale_shared_one(tmp_path, seed, zone):
    rng = np.random.default_rng(seed)
    seconds = np.arange(200) * 600 + rng.integers(0, 250 * seed + 1, 200)
    start = pd.Timestamp("2024-05-01", tz=zone)
    table = pd.DataFrame({"at": seconds + 0.5}, start + pd.to_timedelta(seconds, "s"))
    shared = Shared.copy(table, {}, Place.of(tmp_path / "copy"))
    own = np.arange(0, 130_000, 60)
    index = start + pd.to_timedelta(own, "s")
    joined = shared.join(pd.DataFrame({"x": 1.0}, index.tz_convert("UTC") if zone else index))
    age = own - (joined["at"] - 0.5)
    assert age.min() >= 0 and age.max() < 2400
    assert age.iloc[20:1900].notna().mean() > 0.9 and np.isnan(age.iloc[-1])


def test_the_sample_is_bounded_seeded_and_in_whole_stretches(tmp_path):
    names = [f"pump {number}" for number in range(1000)]
    assert drawn(names, 0) == drawn(names[::-1], 0) != drawn(names, 1)
    assert len(drawn(names, 0)) == MOST_ASSETS
    turbine("a", 1).to_csv(tmp_path / "a.csv")
    data, out = Files([DataFile(Place.of(tmp_path / "a.csv"))]), Place.of(tmp_path / "sample")
    facts = _sample(Job(out, {}, {}, []), data, 8000, out)
    pieces = [pd.read_parquet(path) for path in (tmp_path / "sample").iterdir()]
    assert facts["rows"] == sum(map(len, pieces)) == 500
    assert all(piece.index.diff()[1:].nunique() == 1 for piece in pieces)


def test_a_healthy_fleet_has_no_weak_asset():
    shares = np.random.default_rng(0).normal(0.7, 0.005, 100)
    facts = {"outcome": "done", "rows": 100, "has_inputs": True, "message": None}
    records = [
        facts | {"asset": str(at), "yields": {"power": [share, 0.001, 0]}}
        for at, share in enumerate(shares)
    ]
    assert not any(record["weak"] for record in compared(records))


@pytest.mark.parametrize(
    ("assets", "said"),
    [
        (turbines(RECENT), "a shortfall on weak"),
        (turbines(RECENT, weak=1) | {"b": turbine("b", 1).iloc[700:800]}, "readings from b"),
    ],
)
def test_a_weak_or_stopped_asset_fails_the_command(pool, client, tmp_path, capsys, assets, said):
    weather().to_csv(tmp_path / "weather.csv")
    words = ["fleet", "score", pool[0], write(tmp_path / "data", assets), "--out", tmp_path / "out"]
    words += ["--with", tmp_path / "weather.csv", "--scheduler", client.scheduler.address]
    assert main([*map(str, words), "--fail-on-alarm"]) == 1
    assert said in capsys.readouterr().out
