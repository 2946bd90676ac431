import io
from functools import partial

import pandas as pd
import pytest

from gdn import Detector
from gdn.app.sources import score_table
from gdn.app.views import outputs
from gdn.app.visit import Visit
from tests.app import pages
from tests.app.pages import labelled, open_page, run, texts, tiles
from tests.charts import plant


@pytest.fixture
def app():
    return open_page(pages.plant_site(), "data")


def upload(app, key, name, content):
    content = content.to_csv().encode() if isinstance(content, pd.DataFrame) else content
    return run(app.file_uploader(key).upload(name, content))


def test_training_uses_the_chosen_period_and_sensors(app):
    history, recent = plant.tables()
    app = upload(app, "history_uploader", "history.csv", history)
    assert any("1,500 rows" in line for line in texts(app, "gdn-soft"))
    app.select_slider[0].set_range(0, 999)
    app.multiselect[0].select(plant.TEX)
    app = run(labelled(app.button, "Train").click())
    model = app.session_state["own_model"]
    assert model.history.index[-1] == history.index[999]
    assert set(model.detector.sensors_) == {*plant.HOSTILE, "mode"} - {plant.TEX}

    app = upload(app, "data_uploader", "![](x).csv", recent)
    app = run(labelled(app.button, "Score").click())
    assert pages.title(app) == "![](x).csv"
    assert tiles(app)["Look at"] == plant.JAPANESE
    assert pages.title(open_page(app.session_state["site"])) == "recent <b>.csv"

    app = run(labelled(pages.go(app, "data").button, "Back to the original data").click())
    assert pages.title(pages.go(app, "overview")) == "recent <b>.csv"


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


def test_data_without_one_of_the_models_sensors_is_refused(app):
    app = upload(app, "data_uploader", "new.csv", plant.tables()[1].drop(columns=plant.KOREAN))
    (error,) = texts(run(labelled(app.button, "Score").click()), "gdn-notice error")
    assert plant.KOREAN in error


def test_reading_options_settle_an_ambiguous_date(app):
    rows = "".join(f"03/04/2024 {hour:02}:00,{hour},1\n" for hour in range(24))
    app = upload(app, "history_uploader", "dates.csv", f"time,a,b\n{rows}".encode())
    app = run(app.selectbox("read_order").select_index(0))
    assert app.session_state["history_table"].table.index[0] == pd.Timestamp("2024-04-03")


def test_labels_give_the_evaluation(app):
    assert labelled(app.selectbox, "A column of labels").value == "label"
    metrics, events = (t.value for t in run(labelled(app.button, "Evaluate").click()).dataframe)
    assert metrics.loc["Events found", "gdn"] == "2"
    assert [names.split(", ")[0] for names in events["Suspects"]] == list(plant.FAULTS)


def test_the_downloads_hold_what_the_pages_show(monkeypatch):
    monkeypatch.setattr("gdn.app.address.current", partial(dict, every="6 h", range="6 h"))
    visit = Visit(pages.plant_site(), {})
    keen = plant.result().with_sensitivity(false_alarm_every="6 h")
    scores = pd.read_csv(io.BytesIO(outputs.scores_file(visit)))
    assert scores["status"].tolist() == keen.scores["status"].tolist()
    assert (
        outputs.report_file(visit).rpartition("<body>")[2].count("<tr>") == len(keen.incidents) + 1
    )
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
