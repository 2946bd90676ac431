"""Headers and closing lines that could cost rows."""

import warnings

import pandas as pd
import pytest

from gdn import InputError
from tests.tables.exports import assert_same, notes, plant, read

PLANT = plant(120)


@pytest.mark.parametrize("clock", ["%H:%M:%S", "%I:%M:%S %p"])
def test_names_that_begin_with_a_clock(clock):
    lines = ["Linux 6.1.0 (mill) \t10/21/2024 \t_x86_64_\t(4 CPU)"]
    for at, (time, *cells) in enumerate(PLANT.itertuples()):
        if at % 50 == 0:
            lines += ["", f"{time:{clock}}   flow  pressure  temperature"]
        lines.append(f"{time:{clock}}   " + "  ".join(map(str, cells)))
    text = "\n".join([*lines, "Average:   1200.0  3.0  0.1\n"])
    assert_same(read(text), PLANT.reset_index(drop=True))


def test_words_in_a_first_row_are_not_names():
    got = read(
        "time,a,b\n08:00:00,Init,Wait\n" + "".join(f"08:00:{n},{n},2\n" for n in range(10, 40))
    )
    assert (list(got), len(got)) == (["a", "b"], 31)


@pytest.mark.parametrize("first", [1, 3, 30, 90])
@pytest.mark.parametrize("order", [[3, 2, 1, 0], [1, 0, 2, 3]])
def test_rows_above_a_reordered_header_are_kept(first, order):
    rows = PLANT.reset_index()
    parts = rows[:first], rows.iloc[first:, order]
    assert_same(read("".join(part.to_csv(index=False) for part in parts)), PLANT)


@pytest.mark.parametrize("line", ["({} rows)", "{} rows selected.", "Total rows: {}"])
def test_a_closing_count_that_disagrees_is_noted(line):
    assert "count of" not in notes(read(PLANT.to_csv() + line.format(120)))
    assert "count of 1,200 rows but has 120" in notes(read(PLANT.to_csv() + line.format(1200)))


@pytest.mark.parametrize("part", ["year", "doy", "hhmm"])
@pytest.mark.parametrize("number", ["1e400", "-1e400", "1e308"])
def test_a_huge_part_of_a_time_is_no_time(part, number):
    forms = {"year": "%Y", "doy": "%j", "hhmm": "%H%M"}
    rows = pd.DataFrame({name: PLANT.index.strftime(form) for name, form in forms.items()})
    rows.loc[50, part] = number
    text = rows.assign(flow=PLANT["flow"].to_numpy()).to_csv(index=False)
    with warnings.catch_warnings(action="error"):
        try:
            assert read(text).index.equals(PLANT.index.delete(50))
        except InputError as error:
            assert number in str(error)
