"""Files, cron runs, the monitor and fleets make the same rows, wherever the input is cut."""

import io
import logging
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdn import InputError, read_table
from gdn.batch import Batch
from gdn.fleet.assets import DataFile, Files
from gdn.fleet.folder import MODEL, READINGS, asset_folder
from gdn.fleet.storage import Place
from gdn.fleet.tasks import Job, run_asset
from gdn.live import Store
from gdn.live.monitor import Monitor, record
from gdn.live.sources.base import Delivery, Part, Source
from gdn.live.sources.tail import FileSource
from tests.live.plants import append, detector, lines, once, plant

STEP = pd.Timedelta("1min")


def generated(form, seed):
    """A feed of 150 steps or so, with gaps and blanks, as a wide or a long table."""
    random = np.random.default_rng(seed)
    frame = plant(400 if form == "finer" else 150, seed, step="20s" if form == "finer" else "1min")
    frame = frame.drop(frame.index[40 : 40 + random.integers(0, 20)])
    seconds = {
        "jittered": random.integers(-4, 5, len(frame)),
        "uneven": random.integers(-50, 90, len(frame)).cumsum(),
    }.get(form, random.integers(60))
    frame.index += pd.to_timedelta(seconds, "s")
    frame = frame.mask(random.random(frame.shape) < 0.05)
    slow = np.arange(len(frame)) % 5 > 0
    frame.loc[slow & (np.arange(len(frame)) < random.integers(200)), "power"] = np.nan
    if form not in ("shared clock", "own clocks"):
        return frame
    frame["fan"] = frame["fan"].where(frame["fan"] != frame["fan"].shift())
    tags = [
        column.dropna().astype(object).rename("value").to_frame().assign(tag=name)
        for name, column in frame.items()
    ]
    if form == "own clocks":
        tags = [tag.shift(int(random.integers(60)), freq="s") for tag in tags]
    return pd.concat(tags).sort_index(kind="stable")[["tag", "value"]]


def cron(pieces, **options):
    """The readings that runs with one state score, and the last run."""
    model, state, scored = detector(), None, []
    for piece in pieces:
        batch = Batch(model, model.stream(state), goes_on=True)
        scored += [r.readings for r in batch.score(batch.read(io.BytesIO(piece), **options))]
        state = batch.state()
    return pd.concat(scored), batch


def same(got, want, waiting=0):
    assert len(want) - waiting <= len(got) <= len(want)
    pd.testing.assert_frame_equal(got, want[: len(got)], check_freq=False, check_names=False)


@pytest.mark.parametrize(
    "form", ["regular", "jittered", "uneven", "finer", "shared clock", "own clocks"]
)
@settings(
    max_examples=4,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(seed=st.integers(0, 999), shares=st.lists(st.floats(0.1, 1), max_size=6))
def test_all_ways_give_the_same_rows(tmp_path_factory, form, seed, shares):
    folder, model = tmp_path_factory.mktemp("feed"), detector()
    header, *rows = lines(generated(form, seed))
    cuts = sorted({0, len(rows), *(int(share * len(rows)) for share in shares)})
    pieces = [b"".join(rows[start:stop]) for start, stop in pairwise(cuts)]
    feed, text = folder / "feed.csv", header + b"".join(rows)
    want = model.encode(read_table(io.BytesIO(text), model_step=STEP))
    waiting = 8 if form.endswith(("clock", "clocks")) else 1

    reading = {"tag_column": "tag", "value_column": "value"} if waiting > 1 else {}
    same(cron([header + piece for piece in pieces], **reading)[0], want, waiting)
    same(cron([header + b"".join(rows[:stop]) for stop in cuts[1:]], **reading)[0], want, waiting)
    for start, stop in pairwise([0, *(int(share * len(text)) for share in sorted(shares)), None]):
        append(feed, text[start:stop])
        once(FileSource(feed, **reading), folder / "m.db")
    same(model.encode(Store(folder / "m.db").readings()), want, waiting)
    assert not any(Store(folder / "m.db").status().skipped.values())

    models, out = Place.of(folder / "models"), Place.of(folder / "out")
    (models / asset_folder("a") / MODEL).write(model.to_bytes())
    run_asset(Job(out, {}, {}, [], models), "a", Files([DataFile(Place.of(feed))]))
    stored = pd.read_parquet(folder / "out" / asset_folder("a") / READINGS).set_index("time")
    same(model.encode(stored), want)


@pytest.mark.parametrize("ahead", ["12min", "12h", "3650D"])
@pytest.mark.parametrize(("at", "count"), [(0, 1), (100, 1), (100, 5)])
def test_a_stray_time_costs_only_its_own_rows(tmp_path, at, count, ahead):
    frame = plant(200)
    stray = frame[at : at + count].shift(freq=ahead)
    pieces = [
        pd.concat([frame[:at], stray]),
        *(frame[n : n + 2] for n in range(at + count, 200, 2)),
    ]
    want = frame.drop(frame.index[at : at + count])
    for piece in [*pieces[:4], pd.concat(pieces[4:])]:
        record(detector(), piece, tmp_path / "m.db")
    store = Store(tmp_path / "m.db")
    same(store.readings(), want)
    assert store.late().index.unique().equals(stray.index) and store.status().rows == len(want)
    texts = [piece.to_csv().encode() for piece in [pieces[0], pd.concat(pieces[1:])]]
    assert cron(texts)[0].index.isin(want.index).sum() >= len(want)


def test_a_late_file_is_late_and_costs_no_row(tmp_path):
    days = [plant(90)[start : start + 30] for start in (0, 60, 30)]
    for day in days:
        record(detector(), day, tmp_path / "m.db")
    store = Store(tmp_path / "m.db")
    assert (store.status().rows, store.status().skipped) == (60, {"late": 30})
    assert store.late().query("sensor == 'fan'")["value"].tolist() == days[2]["fan"].tolist()
    assert cron(day.to_csv().encode() for day in days)[1].skipped["late"] == 30


def test_a_last_line_without_its_end_waits_and_is_not_lost():
    frame = plant(40)[["fan", "flow", "pressure", "power", "temperature", "speed"]]
    first, second, want = frame[:20].to_csv(), frame[20:].to_csv(), detector().encode(frame)
    same(cron([first[:-6].encode(), frame.to_csv().encode()])[0], want)
    same(cron([first[:-1].encode(), second.encode()])[0], want)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("minutes", [60, 25])
def test_the_repeated_hour_is_kept_once(tmp_path, zone, minutes):
    local = plant(240, start="2024-10-26 23:00").tz_localize("UTC").tz_convert("Europe/Berlin")
    frame = local.tz_localize(None)
    want = detector().encode(read_table(io.BytesIO(frame.to_csv().encode()), timezone=zone))
    pieces = [frame[start : start + minutes] for start in range(0, 240, minutes)]
    assert len(want) == 240
    same(
        cron(
            (p.to_csv().encode() for p in pieces for _ in range(1 + (minutes == 60))), timezone=zone
        )[0],
        want,
    )
    for number, piece in enumerate(pieces):
        append(tmp_path / "feed.csv", *lines(piece)[number > 0 :])
        once(FileSource(tmp_path / "feed.csv", timezone=zone), tmp_path / "m.db")
    same(detector().encode(Store(tmp_path / "m.db").readings()), want)


class Topics(Source):
    """Deliveries of one sensor's readings each."""

    def __init__(self, deliveries):
        self._deliveries = iter(deliveries)

    def poll(self):
        frames = next(self._deliveries, None)
        self.ended = frames is None
        names = pd.Index(detector().sensors_)
        return frames and Delivery([Part.sparse(frame, names) for frame in frames])


def watched(path, deliveries):
    with Monitor(detector(), Topics(deliveries), path) as monitor:
        monitor.run()
    return Store(path)


def test_a_gateway_that_sends_one_sensor_at_a_time_loses_nothing(tmp_path, caplog):
    frame = plant(120)
    store = watched(
        tmp_path / "m.db", ([frame[[n]][a : a + 10]] for a in range(0, 120, 10) for n in frame)
    )
    same(store.readings(), frame)
    assert "clock" not in caplog.text


@pytest.mark.parametrize("off", ["5min", "-5min", "12h"])
def test_one_wrong_clock_is_named_and_costs_the_others_nothing(tmp_path, caplog, off):
    frame = plant(120)
    sent = [frame[[name]].shift(freq=off if name == "flow" else "0s") for name in frame]
    with caplog.at_level(logging.WARNING):
        store = watched(
            tmp_path / "m.db", ([own[at : at + 1] for own in sent] for at in range(120))
        )
    same(store.readings().loc[frame.index].drop(columns="flow"), frame.drop(columns="flow"))
    assert (
        f"the clock of flow is about {off.strip('-')[: -1 if off == '12h' else -3]}" in caplog.text
    )
    assert store.readings()["flow"].count() + len(store.late()) >= 119


def test_a_dead_sensor_holds_the_others_up_for_a_bounded_time(tmp_path):
    frame = plant(100)
    deliveries = (
        [frame[[n]][at : at + 1] for n in frame if n != "flow" or at < 20] for at in range(100)
    )
    with Monitor(detector(), Topics(deliveries), tmp_path / "m.db") as monitor:
        scored = [monitor.poll() and monitor.scored for _ in range(100)]
    assert scored[19] == 20 and scored[60:] == list(range(61, 101))


def test_a_coarser_feed_is_refused(tmp_path):
    with pytest.raises(InputError, match="a reading every 5 min"):
        record(detector(), plant(30, step="5min"), tmp_path / "m.db")
