"""Accepting is narrow, holds, lapses, and can be undone."""

import numpy as np
import pytest

from gdn import InputError
from tests.plant import added, replaced, statuses

FAULTS = {
    "offset": lambda data, end: added(data, "s2", 300, end, 2),
    "gain": lambda data, end: added(data, "s2", 300, end, 0.15 * data["s2"].to_numpy()[300:end]),
    "noise": lambda data, end: added(
        data, "s2", 300, end, np.random.default_rng(0).normal(0, 3, end - 300)
    ),
    "frozen": lambda data, end: replaced(data, "s2", 300, end, data["s2"].iloc[299]),
}


def accepted(detector, data, at=450):
    stream = detector.stream()
    stream.update(data[:at])
    assert stream.accept(1)[0] == "s2"
    return detector.stream(stream.state())


@pytest.mark.parametrize("fault", FAULTS)
def test_it_holds(fitted, today, fault):
    data = FAULTS[fault](today, 3000)
    stream = accepted(fitted, data)
    later = stream.update(data[450:])
    assert set(statuses(later)) == {"normal"} and later.incidents["id"].tolist() == [1]
    assert list(stream.accepted) == [1] and not stream.open_faults


@pytest.mark.parametrize("again", ["offset", "frozen"])
@pytest.mark.parametrize("fault", FAULTS)
def test_it_lapses_after_a_repair(fitted, today, fault, again):
    data = FAULTS[fault](today, 1000)
    data.iloc[2000:] = FAULTS[again](today[1700:], 400)[300:]
    stream = accepted(fitted, data)
    assert set(statuses(stream.update(data[450:2000]))) == {"normal"} and not stream.accepted
    assert stream.update(data[2000:]).incidents["kind"].tolist() == [again]


@pytest.mark.parametrize("fault", ["offset", "frozen"])
def test_it_can_be_undone(fitted, today, fault):
    data = FAULTS[fault](today, 3000)
    stream = accepted(fitted, data)
    stream.update(data[450:600])
    stream.undo_accept(1)
    assert stream.update(data[600:700]).incidents["kind"].tolist() == [fault]
    with pytest.raises(InputError, match="no acceptance in force"):
        stream.undo_accept(1)


def test_another_open_fault_stays_a_fault(fitted, today):
    data = added(FAULTS["offset"](today, 3000), "s0", 380, 3000, 3)
    stream = accepted(fitted, data)
    later = stream.update(data[450:])
    assert "normal" not in set(statuses(later)) and stream.accepted == {1: ["s2"]}
    assert later.incidents["open"].tolist() == [False, True] and stream.open_faults == [2]


@pytest.mark.parametrize(("at", "reason"), [(310, "too young"), (415, "has ended")])
def test_it_is_refused_with_the_reason(fitted, today, at, reason):
    stream = fitted.stream()
    stream.update(FAULTS["offset"](today, 400)[:at])
    before = stream.state()
    with pytest.raises(InputError, match=reason):
        stream.accept(1)
    assert stream.state() == before
