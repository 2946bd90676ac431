import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score

from gdn import Detector, InputError
from gdn.evaluation import evaluate
from tests.evaluation.plant import districts, fitted

HISTORY, RECENT, FAULTS = districts().history, districts().recent, districts().faults


def test_the_figures_are_those_of_the_detectors_own_scores_and_alarms():
    found = evaluate(fitted(), RECENT, "label")
    ours, labels = found.metrics.loc["gdn"], RECENT["label"]
    scores = fitted().detect(RECENT).scores
    assert ours["average_precision"] == pytest.approx(
        average_precision_score(labels, scores["score"].fillna(-1))
    )
    flagged = scores["status"].isin(["alarm", "drift"])
    assert ours["f1"] == pytest.approx(f1_score(labels, flagged))
    first = scores.index[flagged & (labels == 1)][0]
    assert ours["delay"] == found.events["delay"][0] == first - FAULTS["start"][0]
    assert np.isnan(ours["cause_hit_rate"])


def test_flagging_every_row_is_always_shown():
    metrics = evaluate(fitted(), RECENT, "label").metrics
    assert metrics.index.tolist() == ["gdn", "flag every row"]
    every = metrics.loc["flag every row"]
    assert every[["average_precision", "precision", "recall"]].tolist() == [72 / 576, 72 / 576, 1]
    assert every["false_alarms_per_day"] == pytest.approx(2 / (504 / 288))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_label_column_of_any_name_is_not_reported_as_ignored():
    found = evaluate(fitted(), RECENT.rename(columns={"label": "verdict"}), "verdict")
    assert found.metrics.loc["gdn", "events"] == 1


def test_the_history_adds_the_baselines():
    metrics = evaluate(fitted(), RECENT, "label", HISTORY).metrics
    assert metrics.index[1:4].tolist() == ["PCA", "Mahalanobis", "isolation forest"]
    assert metrics.loc["Mahalanobis", "average_precision"] > 0.9


def test_periods_equal_the_column_and_add_the_cause_hit_rate():
    by_column, by_periods = (evaluate(fitted(), RECENT, labels) for labels in ("label", FAULTS))
    pd.testing.assert_frame_equal(by_column.metrics.iloc[:, :-1], by_periods.metrics.iloc[:, :-1])
    ranked = fitted().detect(RECENT).rank_sensors(FAULTS["start"][0], FAULTS["end"][0]).index
    hits = len({"supply_flow", "north_pressure"} & set(ranked[:2]))
    assert by_periods.metrics.loc["gdn", "cause_hit_rate"] == hits / 2 > 0
    assert by_periods.events["suspects"][0] == ranked[:3].tolist()


def test_without_times_the_figures_are_in_rows():
    history, recent = HISTORY.to_numpy(), RECENT.to_numpy()
    found = evaluate(Detector().fit(history), recent[:, :-1], recent[:, -1], history)
    every = found.metrics.loc["flag every row"]
    assert every[["delay_rows", "false_alarms_per_10000_rows"]].tolist() == [0, 2 / 504 * 1e4]
    assert found.events[["start", "end"]].to_numpy().tolist() == [[312, 383]]


def test_unknown_labels_in_place_of_normal_ones_leave_only_recall():
    found = evaluate(fitted(), RECENT, RECENT["label"].replace(0, -999))
    assert found.metrics.loc["gdn", "events_found"] == 1
    assert found.metrics[["precision", "false_alarms_per_day"]].isna().all(axis=None)
    assert "-999 (504)" in found.notes[0]
    assert "No row is labelled normal" in found.notes[1]


def test_rows_without_data_are_counted_and_flagged_by_no_method():
    recent = RECENT.astype(float)
    recent.loc[recent["label"] == 1, HISTORY.columns] = np.nan
    found = evaluate(fitted(), recent, "label", HISTORY)
    assert found.metrics["recall"].tolist() == [0, 0, 0, 0, 1]
    assert "72 faulty and 0 normal rows are off or without data" in found.notes[-1]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("lable", "did you mean 'label'"),
        ("pump_b_on_duty", "one of the model's sensors.* --drop pump_b_on_duty .*drop="),
        (np.zeros(3), "expected 576 labels"),
        (RECENT["label"][::-1], "index differs"),
    ],
)
def test_wrong_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        evaluate(fitted(), RECENT, labels)
