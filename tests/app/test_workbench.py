import io
import threading

import pandas as pd
import pytest

from gdn import Detector, fitting
from gdn.app.shelf import MOST_MODELS
from gdn.app.sources import score_table
from gdn.app.views import outputs
from gdn.app.visit import Visit
from gdn.tables.time_axis import describe_duration
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, tiles
from tests.charts import plant


@pytest.fixture
def app():
    return open_page(pages.plant_site(), "data")


@pytest.fixture
def gate(monkeypatch):
    """Holds a training part of the way through, until it is set."""
    opened, learn = threading.Event(), fitting.learn
    plant.detector()
    monkeypatch.setattr(fitting, "learn", lambda *given: opened.wait() and learn(*given))
    yield opened
    opened.set()


def upload(app, key, name, content):
    content = content.to_csv().encode() if isinstance(content, pd.DataFrame) else content
    (box,) = [box for box in app.file_uploader if box.key.startswith(key)]
    return run(box.upload(name, content))


def click(app, label):
    return run(labelled(app.button, label).click())


def finish(app):
    if training := app.session_state["shelf"].training:
        training.thread.join()
    return run(app)


def train(app):
    app = upload(app, "history_uploader", "history.csv", plant.tables()[0])
    return click(app, "Train")


def asks_before_leaving(app):
    return any("onbeforeunload = event" in element.value for element in app.html)


def test_training_uses_the_chosen_period_and_sensors(app):
    history, recent = plant.tables()
    app = upload(app, "history_uploader", "history.csv", history)
    assert any("1,500 rows" in line for line in texts(app, "gdn-soft"))
    app.select_slider[0].set_range(0, 999)
    labelled(app.multiselect, "Sensors to leave out").select(plant.TEX)
    labelled(app.multiselect, "Inputs").select(plant.TEX).select(plant.KOREAN)
    app = finish(click(app, "Train"))
    model = app.session_state["shelf"].in_use
    assert model.history.index[-1] == history.index[999]
    assert set(model.detector.sensors_) == {*plant.HOSTILE, "mode"} - {plant.TEX}
    assert model.detector.inputs == [plant.KOREAN]

    app = click(upload(app, "data_uploader", "![](x).csv", recent), "Score")
    assert pages.title(app) == "![](x).csv"
    assert tiles(app)["Look at"] == plant.JAPANESE
    assert pages.title(open_page(app.session_state["site"])) == "recent <b>.csv"

    app = click(pages.go(app, "data"), "Back to the original data")
    assert pages.title(pages.go(app, "overview")) == "recent <b>.csv"
    assert asks_before_leaving(app)
    app = click(pages.go(app, "data"), "Use")
    assert pages.title(pages.go(app, "overview")) == "![](x).csv"


def test_a_training_outlasts_uploads_and_pages_and_takes_no_view_away(app, gate):
    assert not asks_before_leaving(app)
    app = click(upload(train(app), "data_uploader", "new.csv", plant.tables()[1]), "Score")
    assert texts(pages.go(app, "sensors"), "gdn-notice info")[0].startswith("Training: ")
    assert asks_before_leaving(app)
    gate.set()
    app = pages.go(finish(app), "data")
    assert texts(app, "gdn-model") == ["Model: recent <b>.csv"]
    assert texts(click(app, "Use it"), "gdn-model") == ["Model: trained on history.csv"]
    assert texts(app, "gdn-notice info") == []


def test_a_cancelled_training_leaves_no_model(app, gate):
    cancelled = train(app).session_state["shelf"].training
    assert "cancelled" in texts(click(app, "Cancel"), "gdn-notice info")[0]
    assert not asks_before_leaving(app)
    app = click(app, "Train")
    gate.set()
    assert texts(finish(app), "gdn-own") == ["trained on history.csv"]
    assert not cancelled.thread.is_alive()
    assert cancelled.detector is None


def test_a_failed_training_says_why_until_that_is_closed(app):
    app = upload(app, "history_uploader", "short.csv", plant.tables()[0][:20])
    (error,) = texts(pages.go(finish(click(app, "Train")), "sensors"), "gdn-notice error")
    assert "found 20 rows of history" in error
    assert texts(click(app, "Close"), "gdn-notice error") == []


def test_running_out_of_memory_is_named(app, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(fitting, "learn", exhausted)
    assert "ran out of memory" in texts(finish(train(app)), "gdn-notice error")[0]


def test_a_full_list_takes_no_more_models_and_drops_none(app):
    app = finish(train(app))
    for _ in range(MOST_MODELS - 1):
        app = upload(app, "model_uploader", "m.gdn", plant.detector().to_bytes())
    names = ["trained on history.csv", "m.gdn", "m.gdn (2)", "m.gdn (3)", "m.gdn (4)"]
    assert texts(app, "gdn-own") == names
    assert labelled(app.button, "Train").disabled
    assert labelled(app.file_uploader, "Open a model file").disabled
    app = click(app, "Remove it anyway")
    assert texts(app, "gdn-own") == names[1:]
    assert not labelled(app.button, "Train").disabled
    assert not asks_before_leaving(app)


@pytest.mark.parametrize("zone", ["UTC", None])
def test_reading_options_keep_the_normal_period_and_the_sensors(app, zone):
    history = plant.tables()[0].tz_localize(None).tz_localize(zone)
    app = upload(app, "history_uploader", "history.csv", history)
    app.select_slider[0].set_range(300, 1200)
    app = run(labelled(app.multiselect, "Sensors to leave out").select(plant.TEX))
    for name in ("Asia/Tokyo", "America/Lima"):
        assert run(app.selectbox("read_timezone").select(name)).select_slider[0].value == (
            300,
            1200,
        )
    app = run(app.text_input("read_time_column").set_value("none"))
    assert "All rows are selected" in texts(app, "gdn-notice warning")[0]
    app = run(app.text_input("read_time_column").set_value("no such column"))
    app.text_input("read_time_column").set_value("")
    app = run(app.text_input("read_step").set_value("10min"))
    app = pages.go(pages.go(app, "sensors"), "data")
    assert app.select_slider[0].value == (150, 600)
    assert labelled(app.multiselect, "Sensors to leave out").value == [plant.TEX]


def test_files_stay_listed_until_they_are_removed(app):
    history = plant.tables()[0]
    for name, part in (
        ("a.csv", history[:900]),
        ("b.csv", history[900:]),
        ("b.csv", history[900:]),
    ):
        app = upload(app, "history_uploader", name, part)
    app = pages.go(pages.go(app, "sensors"), "data")
    assert texts(app, "gdn-file") == ["a.csv", "b.csv"]
    app = run(next(button for button in app.button if button.label == "Remove").click())
    assert any("b.csv: 600 rows" in line for line in texts(app, "gdn-soft"))
    assert texts(click(app, "Remove"), "gdn-file") == []


def test_an_uploaded_model_replaces_the_servers(app):
    other = Detector(epochs=1).fit(plant.tables()[0][[plant.IMAGE, plant.KOREAN]])
    app = upload(app, "model_uploader", "other.gdn", other.to_bytes())
    assert texts(app, "gdn-model") == ["Model: other.gdn"]
    assert pages.go(app, "sensors").dataframe[0].value["Sensor"].tolist() == other.sensors_


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("model_uploader", b"not a model", "This is not a usable model"),
        ("history_uploader", b"", "This cannot be read"),
    ],
)
def test_a_bad_upload_is_named_and_loses_nothing(app, key, content, message):
    app = upload(app, key, "<img src=x>.csv", content)
    (error,) = texts(app, "gdn-notice error")
    assert message in error
    assert "<img src=x>.csv" in error
    assert tiles(pages.go(app, "overview"))["Open incidents"] == "1"
    assert texts(pages.go(app, "data"), "gdn-notice error") == [error]
    assert texts(click(app, "Remove"), "gdn-notice error") == []


def test_data_without_one_of_the_models_sensors_is_refused(app):
    app = upload(app, "data_uploader", "new.csv", plant.tables()[1].drop(columns=plant.KOREAN))
    (error,) = texts(run(labelled(app.button, "Score").click()), "gdn-notice error")
    assert plant.KOREAN in error


def test_reading_options_settle_an_ambiguous_date(app):
    rows = "".join(f"03/04/2024 {hour:02}:00,{hour},1\n" for hour in range(24))
    app = upload(app, "history_uploader", "dates.csv", f"time,a,b\n{rows}".encode())
    assert "give “Dates: Day first” or" in texts(app, "gdn-notice error")[0]
    for dayfirst, day in ((True, "2024-04-03"), (False, "2024-03-04")):
        app = run(app.selectbox("read_dayfirst").select(dayfirst))
        assert app.select_slider[0].options[0] == f"{day} 00:00"


def test_labels_give_the_evaluation(app):
    assert labelled(app.selectbox, "A column of labels").value == "label"
    metrics, events = (t.value for t in run(labelled(app.button, "Evaluate").click()).dataframe)
    assert metrics.loc["Events found", "gdn"] == "2"
    assert [names.split(", ")[0] for names in events["Suspects"]] == list(plant.FAULTS)


def test_a_log_of_failures_and_a_warning_time_give_lead_times(app):
    times = plant.tables()[1].index
    app = upload(
        app, "faults_uploader", "log.csv", f"failure,why\n{times[236]},a\n{times[100]},b".encode()
    )
    app = click(run(app.text_input("warning_time").set_value("4")), "Evaluate")
    assert "has no unit" in texts(app, "gdn-notice error")[0]
    app = click(run(app.text_input("warning_time").set_value("4h")), "Evaluate")
    alarm = plant.incident_on(plant.IMAGE)["start"]
    metrics, events = (table.value for table in run(app).dataframe)
    assert events["Lead time"].tolist() == ["no warning", describe_duration(times[236] - alarm)]
    assert metrics.loc["Events warned", "gdn"] == "1"
    assert not run(app.text_input("warning_time").set_value("1h")).dataframe


def test_the_downloads_hold_what_the_pages_show(monkeypatch):
    monkeypatch.setattr("gdn.app.address.current", lambda: {"every": ["6 h"], "range": ["6 h"]})
    visit = Visit(pages.plant_site(), {})
    keen = plant.result().with_sensitivity(false_alarm_every="6 h")
    scores = pd.read_csv(io.BytesIO(outputs.scores_file(visit)))
    assert scores["status"].tolist() == keen.scores["status"].tolist()
    report = outputs.report_file(visit).rpartition("<body>")[2]
    assert report.count("<tr>") == len(keen.incidents) + 1
    assert "one false alarm in 6 h" in report
    saved = Detector.from_bytes(visit.detector.to_bytes())
    assert saved.detect(plant.tables()[1]).scores["status"].equals(keen.scores["status"])


def test_a_label_value_can_be_given_its_meaning():
    recent = plant.tables()[1]
    data = recent.assign(label=recent["label"].replace(0, -999))
    app = open_page(score_table("x", plant.detector(), data), "data")
    assert "Precision" not in run(labelled(app.button, "Evaluate").click()).dataframe[0].value.index
    labelled(app.multiselect, "Values that mean normal").select(-999)
    metrics = run(labelled(app.button, "Evaluate").click()).dataframe[0].value
    assert float(metrics.loc["Precision", "flag every row"]) == pytest.approx(100 / 600, abs=1e-3)
