"""Random tables in random forms read back; damaged files give a table or an InputError."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from gdn import InputError
from gdn.tables.quality import inspect_table
from tests.tables.exports import as_long, assert_same, plant, read

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=150)
NAMES = [
    "flow",
    "Druck (bar)",
    "T °C",
    "LT-101.PV",
    "pump, left",
    "a;b",
    'pipe 6"',
    "10LAB01",
    "P 2",
]
STAMPS = ["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d-%b-%y %H:%M:%S"]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    rows = draw(st.integers(8, 40))
    start = pd.Timestamp(2024, draw(st.integers(1, 12)), draw(st.integers(13, 28)))
    step = draw(st.sampled_from(["1s", "1min", "15min", "1h", "1D"]))
    columns = {}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True)):
        scale = draw(st.sampled_from([0, 1, 100, 10_000]))
        if scale:
            columns[name] = rng.normal(0, scale, rows).round(draw(st.sampled_from([1, 2, 4])))
            columns[name][rng.integers(0, rows, draw(st.integers(0, 2)))] = np.nan
        else:
            columns[name] = pd.Categorical(rng.choice(["ON", "OFF", "FAULT"], rows))
    return pd.DataFrame(columns, pd.date_range(start, periods=rows, freq=step, unit="us"))


@st.composite
def saved(draw, table):
    def choose(*choices):
        return draw(st.sampled_from(choices))

    marks = str.maketrans(
        dict(
            zip(",.", choose(("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")), strict=True)
        )
    )
    blank, unit = choose("", "Bad Input", "NaN", "#N/A"), choose("", "", " kPa")

    def cell(value):
        if isinstance(value, str):
            return value
        return blank if np.isnan(value) else f"{value:,.4f}".translate(marks) + unit

    rows = table.astype(object).map(cell)[:: choose(1, -1)]
    rows.index = rows.index.strftime(choose(*STAMPS)).rename(choose("time", "Timestamp", "when"))
    rows = as_long(rows, "TagName", "Value") if choose(False, True) else rows.reset_index()
    if choose(False, True):
        rows.insert(0, "", range(len(rows)))
    header, *body = [list(rows), *rows.to_numpy().tolist()]
    if choose(False, True):
        body[5:5] = [body[5], header]
    title = choose([], [["Station 2"], []], [["Exported", "2025-01-01"]])
    file = io.StringIO()
    csv.writer(
        file,
        delimiter=choose(",", ";", "\t", "|"),
        lineterminator=choose("\n", "\r\n"),
        quoting=choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    ).writerows([*title, header, *body])
    content = file.getvalue().encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return gzip.compress(content) if choose(False, True) else content


@QUICK
@given(st.data())
def test_any_form_reads_back(data):
    table = data.draw(tables())
    assert_same(read(data.draw(saved(table))), table)


def sound_files():
    frame = plant(12).assign(pump=["ON", "OFF"] * 6)
    book = io.BytesIO()
    frame.to_excel(book)
    texts = [
        frame.to_csv(),
        frame.to_csv(index=False, sep=" "),
        frame.to_csv(sep=";", decimal=",", date_format="%d/%m/%y %I:%M %p", quoting=1),
        as_long(frame).assign(quality=192).to_csv(index=False),
        frame.set_axis(frame.index.asi8 // 1000).to_csv(index_label="ts"),
        frame.reset_index().to_json(orient="records", lines=True, date_format="iso"),
    ]
    plain = [text.encode() for text in texts]
    packed = gzip.compress(plain[0], mtime=0)
    return [*plain, texts[0].encode("utf-16"), packed, frame.to_parquet(), book.getvalue()]


SCRAPS = st.sampled_from(
    [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b":", b"-", b"9" * 25, b"e999"]
)
DAMAGE = st.tuples(
    st.floats(0, 1), st.sampled_from([0, 1, 1, 5, 40, 10**6]), SCRAPS | st.binary(max_size=4)
)
FILES = sound_files()


@settings(QUICK, max_examples=500)
@given(st.integers(0, len(FILES) - 1), st.lists(DAMAGE, min_size=1, max_size=4))
def test_damaged_files_give_a_table_or_an_input_error(which, damage):
    content = FILES[which]
    for place, length, scrap in damage:
        at = int(place * len(content))
        content = content[:at] + scrap + content[at + length :]
    try:
        got = read(content)
    except InputError as error:
        assert str(error).startswith("export.csv: ") and "\n" not in str(error)
    else:
        assert len(got) and got.index.is_unique and got.index.is_monotonic_increasing
        assert len(inspect_table(got).sensors) == got.shape[1]
