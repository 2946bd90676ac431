import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from gdn.evaluation.metrics import Event, Truth, hit_rate, measure


def flags(rows, *spans):
    marked = np.zeros(rows, bool)
    for start, stop in spans:
        marked[start:stop] = True
    return marked


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("fn?"), st.booleans()), max_size=40))
def test_row_metrics_equal_scikit_learns_on_the_labelled_rows(rows):
    labels, alarm = map(np.array, zip(("f", True), ("n", False), *rows, strict=True))
    found = measure(Truth.from_flags(labels == "f", labels == "n"), alarm * 1.0, alarm)
    known = labels != "?"
    expected = precision_recall_fscore_support(labels[known] == "f", alarm[known], average="binary")
    assert [found["precision"], found["recall"], found["f1"]] == pytest.approx(expected[:3])


def test_one_alarmed_row_finds_an_event_and_is_not_point_adjusted():
    truth = Truth.from_flags(flags(300, (10, 20), (100, 110), (200, 220)))
    alarm = flags(300, (12, 13), (106, 107))
    found = measure(truth, alarm * 1.0, alarm)
    assert (found["events"], found["events_found"], found["delay_rows"]) == (3, 2, 4)
    assert found["recall"] == 2 / 40


@pytest.mark.parametrize(
    ("spans", "count"),
    [
        ([(100, 139)], 0),  # the tail of a true alarm
        ([(100, 140)], 1),
        ([(200, 201), (210, 211)], 1),
        ([(200, 201), (211, 212)], 2),
    ],
)
def test_false_alarms_are_merged_and_excused_just_after_a_fault(spans, count):
    alarm = flags(300, *spans)
    assert measure(Truth.from_flags(flags(300, (100, 110))), alarm, alarm)["false_alarms"] == count


def test_unscored_rows_rank_last():
    truth, score = Truth.from_flags(flags(4, (0, 2))), np.array([np.nan, 9, -5, -6])
    assert measure(truth, score, score > 0)["average_precision"] == (1 + 2 / 4) / 2


def test_without_normal_rows_only_recall_is_given():
    found = measure(Truth.from_flags(flags(4, (0, 2)), flags(4)), np.ones(4), flags(4, (1, 4)))
    assert found["recall"] == 0.5
    assert np.isnan([found[n] for n in ("average_precision", "precision", "false_alarms")]).all()


def test_hit_rate_looks_at_as_many_suspects_as_there_are_causes():
    events = [Event(0, 1, ("a", "c")), Event(1, 2, ("a",)), Event(2, 3)]
    assert hit_rate(events, lambda event: ["a", "b", "c"]) == (0.5 + 1) / 2
