"""A column of labels to the truth about each row."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gdn.errors import InputError
from gdn.evaluation.metrics import Truth

NORMAL_WORDS = "0 false no normal nominal ok good healthy benign noattack nofault"
FAULTY_WORDS = "1 true yes abnormal alarm anomalous anomaly attack bad failure fault faulty outlier"
NAMED_VALUES = 5


def column_truth(
    labels: pd.Series, normal: Iterable[object] = (), faulty: Iterable[object] = ()
) -> tuple[Truth, list[str]]:
    """The truth, and a note on the rows left out. `normal` and `faulty` add or override values."""
    given_normal, given_faulty = set(map(_word, normal)), set(map(_word, faulty))
    if both := given_normal & given_faulty:
        raise InputError(f"the label value {min(both)} is given as both normal and faulty")
    normal_words = set(NORMAL_WORDS.split()) - given_faulty | given_normal
    faulty_words = set(FAULTY_WORDS.split()) - given_normal | given_faulty

    codes, values = pd.factorize(labels, use_na_sentinel=False)
    words = pd.Series([_word(value) for value in values], dtype=object)
    if set(words) - {""} == {"1", "-1"} and not {"1", "-1"} & (given_normal | given_faulty):
        raise InputError(
            "the labels are 1 and -1, and either can mean a fault; "
            "say which with --normal and --faulty"
        )
    is_normal, is_faulty = words.isin(normal_words).to_numpy(), words.isin(faulty_words).to_numpy()
    truth = Truth.from_flags(is_faulty[codes], is_normal[codes])

    unknown = pd.Series(np.bincount(codes), index=list(map(_shown, values)))
    unknown = unknown[~is_normal & ~is_faulty].sort_values(ascending=False, kind="stable")
    if unknown.empty:
        return truth, []
    named = ", ".join(f"{value} ({count:,})" for value, count in unknown[:NAMED_VALUES].items())
    if len(unknown) > NAMED_VALUES:
        named += f" and {len(unknown) - NAMED_VALUES:,} more values"
    advice = "say what they mean with --normal and --faulty"
    if unknown.sum() == len(labels):
        raise InputError(f"no label is understood: found {named}; {advice}")
    count = f"{unknown.sum():,} of {len(labels):,}"
    return truth, [f"Left out {count} rows whose label is not understood: {named}; {advice}."]


def _shown(value: object) -> str:
    return repr(value) if isinstance(value, str) else _word(value) or "blank"


def _word(value: object) -> str:
    """A value without case, spaces or a needless decimal point: 1.0 is 1, "A ttack" is attack."""
    text = "" if pd.isna(value) else "".join(str(value).lower().replace("_", " ").split())
    try:
        return f"{float(text) + 0:.15g}"
    except ValueError:
        return "" if text == "blank" else text
