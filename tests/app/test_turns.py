from threading import Event, Thread

from gdn.app.sources import turns


def worker(gate):
    done = Event()
    Thread(target=lambda: (gate.give_way(), done.set()), daemon=True).start()
    return done


def test_work_waits_for_a_page(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_WAIT", 600)
    gate = turns.Turns()
    with gate.page():
        done = worker(gate)
        assert not done.wait(0.1)
    assert done.wait(60)


def test_a_page_that_never_ends_does_not_stop_the_work(monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_WAIT", 0.01)
    gate = turns.Turns()
    with gate.page():
        assert worker(gate).wait(60)
