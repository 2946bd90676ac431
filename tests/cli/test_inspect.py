import pandas as pd

from gdn.cli.main import main
from tests.tables.exports import plant


def test_inspect_prints_the_reading_and_the_grades(tmp_path, capsys):
    data, out = tmp_path / "plant.csv", tmp_path / "grades.csv"
    plant(400).assign(setpoint=5).to_csv(data, sep=";", decimal=",")
    assert main(["inspect", str(data), "--step", "2h", "--out", str(out)]) == 0
    said = capsys.readouterr().out
    assert "201 rows of 4 columns" in said and "decimal commas" in said
    assert "setpoint     check  constant        Always 5: still watched" in said
    assert pd.read_csv(out, index_col="sensor")["grade"].tolist() == ["good"] * 3 + ["check"]


def test_an_ambiguous_date_names_an_option_that_works(tmp_path, capsys):
    data = tmp_path / "day.csv"
    plant(10, "2024-04-03").to_csv(data, date_format="%d/%m/%Y %H:%M")
    assert main(["inspect", str(data)]) == 2
    assert "--day-first" in capsys.readouterr().err
    assert main(["inspect", str(data), "--day-first"]) == 0
    assert "2024-04-03 00:00" in capsys.readouterr().out


def test_the_grades_never_replace_the_data(tmp_path, capsys):
    plant().to_csv(data := tmp_path / "plant.csv")
    assert main(["inspect", str(data), "--out", str(data)]) == 2
    assert "is also an input" in capsys.readouterr().err
