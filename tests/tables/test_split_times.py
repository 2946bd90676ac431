"""Times over several columns, compact, without a year, or mistyped."""

import os

import pandas as pd
import pytest

from gdn import InputError, read_table
from tests.tables.exports import assert_same, notes, plant, read, upload

PLANT = plant(120, "2023-12-30 21:00", "30min")
HOURLY = plant(120, "2024-02-27 01:00")


def export(head, form, frame=PLANT, sep=",", ending=False):
    """With `ending`, midnight is hour 24 of the day before."""
    lines = [sep.join([*head.split(","), *frame])] if head else []
    for time, row in zip(frame.index, frame.to_numpy(), strict=True):
        late = ending and time.hour == time.minute == 0
        day = time - pd.Timedelta(days=int(late))
        stamp = day.strftime(form.replace("%H", "24") if late else form)
        lines.append(sep.join([*stamp.split(","), *map(str, row)]))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("head", "form"),
    [
        ("#YY,MM,DD,hh,mm", "%Y,%m,%d,%H,%M"),
        ("YY,MM,DD,hh,mm", "%y,%m,%d,%H,%M"),
        ("Tag,Monat,Jahr,Stunde,Minute", "%d,%m,%Y,%H,%M"),
        ("Año,Mes,Día,Hora", "%Y,%m,%d,%H:%M"),
        ("année,mois,jour,heure,minute,seconde", "%Y,%m,%d,%H,%M,0.0"),
        ("Year,Month,Day,Time", "%Y,%b,%d,%I:%M %p"),
        ("vuosi,kk,pv,tunti,minuutti", "%Y,%m,%d,%H,%M"),
        ("year,jday,month,day,hour,min", "%Y,%j,%m,%d,%H,%M"),
        ("Year_RTM,Day_RTM,Hour_Minute_RTM", "%Y,%j,%H%M"),
        ("Year,DOY,MST", "%Y,%j,%H%M"),
        ("Year,Day of Year,Time", "%Y,%j,%H%M"),
        ("date,time", "%Y%m%d,%H%M"),
        ("date,time", "%Y%m%d,%H%M%S"),
        ("UTC_DATE,UTC_TIME", "%Y%m%d,%H%M"),
        ("Date,Hour,Minute", "%d.%m.%Y,%H,%M"),
        ("Date,Time", "%d/%m/%Y,%H.%M.%S"),
        ("Date (MM/DD/YYYY),Time (HH:MM)", "%m/%d/%Y,%H:%M"),
        ("MESS_DATUM", "%Y%m%d%H%M"),
        ("TIMESTAMP_START,TIMESTAMP_END", "%Y%m%d%H%M,%Y%m%d%H59"),
        ("when", "%Y%m%d%H%M%S"),
        ("time", "%y%m%d%H%M"),
        ("time", "%Y%m%d:%H%M"),
        ("time", "%Y%m%d%H%M%S000"),
        ("time", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_forms(head, form):
    assert_same(read(export(head, form)), PLANT)


@pytest.mark.parametrize(
    ("head", "form"),
    [
        ("YYYYMMDD,HH", "%Y%m%d,%H"),
        ("MESS_DATUM", "%Y%m%d%H"),
        ("Date,Time", "%m/%d/%Y,%H:00"),
        ("time", "%Y-%m-%d %H:00:00"),
        ("Year,Month,Day,Hour,Minute", "%Y,%m,%d,%H,60"),
        ("", "%Y,%m,%d,%H,0"),
        ("", "%Y,%j,%H00"),
        ("", "%Y,%j,%m,%d,%H,0"),
    ],
)
def test_hour_24(head, form):
    got = read(export(head, form, HOURLY, ending=True))
    assert_same(got.set_axis(HOURLY.columns, axis=1), HOURLY)


def test_sensors_with_the_names_of_parts_stay():
    daily = plant(40, step="D").assign(min=3.0, h=range(40)).astype(float) % 20
    assert_same(read(export("date", "%Y-%m-%d", daily)), daily)
    steady = PLANT.assign(rpm=2000.0, gear=3.0, load=20.0)[["rpm", "gear", "load", "flow"]]
    assert_same(read(steady.to_csv(index=False)), steady.reset_index(drop=True))


@pytest.mark.parametrize(
    ("head", "form"),
    [
        ("Date/Time", " %m/%d  %H:%M:%S"),
        ("time", "%b %d %H:%M:%S"),
        ("Zeit", "%d.%m. %H:%M"),
        ("time", "%m-%d %H:%M"),
        ("Date,Time", "%d-%b,%H:%M"),
        ("Datum,Uhrzeit", "%d.%m.,%H:%M"),
        ("Month,Day,Hour,Minute", "%m,%d,%H,%M"),
    ],
)
@pytest.mark.parametrize("frame", [PLANT, HOURLY, plant(120, "2023-02-27 01:00")])
def test_no_year(head, form, frame, tmp_path):
    path = tmp_path / "log.csv"
    for rows in (frame[:70], frame, frame[::-1]):
        path.write_text(export(head, form, rows, ending=True))
        os.utime(path, (rows.index.max().timestamp(),) * 2)
        got = read_table(path)
        assert_same(got, rows.sort_index())
    assert f"no year, so taken to begin in {frame.index[0].year}" in notes(got)
    assert_same(read(export(head, form, frame), year=frame.index[0].year), frame)


def test_a_whole_year_without_its_number():
    year = plant(8760, "2023-01-01 01:00")
    got = read(export("Date/Time", " %m/%d  %H:00:00", year, ending=True))
    assert (got.index - got.index[0]).equals(year.index - year.index[0])
    with pytest.raises(InputError, match="come round twice"):
        read(export("time", "%m/%d %H:00", plant(500, step="D")))
    with pytest.raises(InputError, match="--year"):
        read(export("time", "%m/%d %H:00", HOURLY), year=2023)


@pytest.mark.parametrize(("head", "form"), [("Time", "%M:%S.0"), ("Date,Time", "%D,%M:%S.0")])
def test_minutes_and_seconds_keep_their_rows(head, form):
    rows = plant(200, "2024-03-14 10:58", "1s")
    assert_same(read(export(head, form, rows)), rows.reset_index(drop=True))


@pytest.mark.parametrize(
    ("head", "form", "typo"),
    [
        ("time", "%F %R", "2024-13-45 99:00"),
        ("year,month,day,hhmm", "%Y,%m,%d,%H%M", "2024,2,31,0"),
    ],
)
def test_a_bad_time_names_its_line(head, form, typo, tmp_path):
    lines = ["Plant 7", "", *export(head, form).splitlines()]
    lines[77] = typo + ",1,2,3"
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 78: cannot read the time '2024"):
        read_table(tmp_path / "log.csv")
    with pytest.raises(InputError, match=r"line 78|row 75 of the data"):
        read_table(upload("\n".join(lines)))


@pytest.mark.parametrize("timed", [True, False])
def test_a_header_in_another_order_is_followed(timed):
    rows = PLANT.reset_index(drop=not timed)
    parts = rows[:40], rows.iloc[40:60, ::-1], rows[60:110], rows.iloc[110:, ::-1]
    assert_same(read("".join(p.to_csv(index=False) for p in parts)), PLANT if timed else rows)


def test_days_of_the_year_without_a_year():
    for rows in (HOURLY, plant(120, "2023-02-27"), plant(120, "2024-12-29")):
        assert_same(read(export("DOY,Hour", "%j,%H", rows), year=rows.index[0].year), rows)


def test_a_month_is_not_taken_for_a_day_of_the_year():
    rows = plant(300, "1986-01-01 01:00")
    got = read(export("", "%Y,%m,%d,%H,0", rows, ending=True))
    assert_same(got.set_axis(rows.columns, axis=1), rows)


def test_a_format_may_cover_a_date_and_its_clock():
    text = export("date,time", "%d%m%y,%H%M")
    with pytest.raises(InputError, match=r"order of the date.*--time-format"):
        read(text)
    assert_same(read(text, time_format="%d%m%y %H%M"), PLANT)


def test_a_new_header_that_the_sample_misses():
    rows = plant(60_000, step="1min")
    parts = rows.reset_index()[:40_001], rows.reset_index().iloc[40_001:, ::-1]
    assert_same(read("".join(part.to_csv(index=False) for part in parts)), rows)
