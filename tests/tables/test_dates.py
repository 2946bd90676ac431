"""Finding and reading times."""

import pandas as pd
import pytest

from gdn import InputError
from gdn.tables.parsing.time_columns import parse_times
from tests.tables.exports import assert_same, notes, plant, read

PLANT = plant(start="2024-03-04 10:00")  # the day and the month could be swapped
SECONDS = PLANT.index.asi8 // 10**6


def stamped(stamps, name="time", frame=PLANT):
    return frame.set_axis(pd.Index(stamps, name=name)).to_csv()


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y-%m-%d %H:%M:%S.0000000",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y/%m/%d %H:%M",
        "%Y.%m.%d. %H:%M",
        "%Y-%m-%d_%H-%M-%S",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M",
        "%Y年%m月%d日%H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%m/%d/%Y %I:%M\u202f%p",
        "%m/%d/%Y %I %p",
        "%d.%m.%y, %H:%M",
        "%d/%m/%y %H",
        "%y-%m-%d %H:%M",
        "%d-%b-%y %H:%M:%S",
        "%A, %B %d, %Y %H:%M",
        "%b %d, %Y @ %H:%M:%S.000",
        "%d. Mär %Y %H:%M",
        "%Y-%m-%d %H:%M CET",
        "%a %b %d %H:%M:%S %Y",
        "%H:%M:%S %d.%m.%Y",
    ],
)
def test_formats(form):
    assert_same(read(stamped(PLANT.index.strftime(form))), PLANT)


def test_unpadded_stamps_and_bare_midnights():
    stamps = [f"{t.month}/{t.day}/{t.year}" + f" {t.hour}:00" * (t.hour > 0) for t in PLANT.index]
    assert_same(read(stamped(stamps)), PLANT)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M%z", "%d/%m/%Y %H:%M:%S %z", "%d %b %Y %H:%M GMT%z"]
)
@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/Chicago"])
def test_offsets_give_utc(form, zone):
    want = PLANT.tz_localize("UTC")
    text = stamped(want.index.tz_convert(zone).strftime(form))
    assert_same(read(text), want)
    assert_same(read(text, timezone=zone), want.tz_convert(zone))


@pytest.mark.parametrize("scale", [1, 1.0, 10**3, 10**6, 10**9])
def test_epoch_numbers(scale):
    assert_same(read(stamped(SECONDS * scale, "ts")), PLANT.tz_localize("UTC"))


def test_excel_serial_numbers():
    assert_same(read(stamped((SECONDS / 86400 + 25569).round(6), "Date")), PLANT)


def test_a_large_counter_is_not_a_time():
    got = read(stamped(SECONDS, "bytes_sent"))
    assert isinstance(got.index, pd.RangeIndex)
    assert got["bytes_sent"].tolist() == SECONDS.tolist()


@pytest.mark.parametrize("stamps", [range(60), PLANT.index.strftime("%H:%M:%S")])
def test_elapsed_or_clock_time_invents_no_dates(stamps):
    assert_same(read(stamped(stamps)), PLANT.reset_index(drop=True))


def test_date_written_only_when_it_changes():
    days = pd.Series(PLANT.index.strftime("%d.%m.%Y"), PLANT.index)
    parts = PLANT.assign(Uhrzeit=PLANT.index.strftime("%H:%M"), Datum=days.mask(days.duplicated()))
    assert_same(read(parts.to_csv(index=False)), PLANT)


def test_calendar_columns():
    parts = {part: getattr(PLANT.index, part) for part in ("year", "month", "day", "hour")}
    assert_same(read(PLANT.assign(**parts).to_csv(index=False)), PLANT)


def test_the_time_is_the_column_that_changes():
    text = PLANT.reset_index().assign(exported="2025-01-01")[["exported", "time", *PLANT]]
    got = read(text.to_csv(index=False))
    assert_same(got.drop(columns="exported"), PLANT)
    assert got["exported"].dtype == "str"


def test_one_ambiguous_day_needs_the_option():
    day = PLANT[:10]
    text = stamped(day.index.strftime("%d/%m/%Y %H:%M"), frame=day)
    with pytest.raises(InputError, match=r"day from the month in '04/03/2024'.*--day-first"):
        read(text)
    assert_same(read(text, dayfirst=True), day)
    assert read(text, dayfirst=False).index[0] == pd.Timestamp("2024-04-03 10:00")
    assert "day first" in notes(read(text.replace("/", ".")))


def test_day_first_leaves_iso_dates_alone():
    assert_same(read(PLANT.to_csv(date_format="%Y/%m/%d %H:%M"), dayfirst=True), PLANT)


def test_time_options():
    text = stamped(PLANT.index.strftime("%Y-%jT%Hh"))
    with pytest.raises(InputError, match="--time-format"):
        read(text)
    assert_same(read(text, time_format="%Y-%jT%Hh"), PLANT)
    assert_same(read(stamped(SECONDS, "when"), time_column="When"), PLANT.tz_localize("UTC"))
    assert read(PLANT.to_csv(), time_column="none")["time"].iloc[0] == "2024-03-04 10:00:00"
    with pytest.raises(InputError, match="no column 'zeit'; it has time, flow"):
        read(text, time_column="zeit")


@pytest.mark.parametrize(
    ("stamp", "said"),
    [("2024-02-31 10:00:00", "cannot read the time '2024-02-31"), ("2024-03-05 10:00Z", "zone")],
)
def test_an_odd_stamp_is_named(stamp, said):
    with pytest.raises(InputError, match=said):
        read(PLANT.to_csv().replace("2024-03-05 10:00:00", stamp))


def test_one_order_must_fit_the_whole_column():
    with pytest.raises(InputError, match="cannot read the time"):
        parse_times(["13/01/2024", "01/14/2024", "15/01/2024"])
    assert parse_times(["01/02/2024", "13/02/2024"]).day.tolist() == [1, 13]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%Y %H:%M"])
def test_monthly_dates(form):
    monthly = plant(30, step="MS")
    assert_same(read(monthly.to_csv(date_format=form)), monthly)


def test_epoch_numbers_without_a_name():
    assert_same(read(stamped(SECONDS, "")), PLANT.tz_localize("UTC"))


def test_a_rising_temperature_is_not_a_time():
    assert_same(read(PLANT.assign(T=range(60)).to_csv()), PLANT.assign(T=range(60)).astype(float))
