"""Whole runs on a real cluster."""

import json
import os
import shutil
import zipfile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gdn import Detector, InputError
from gdn.cli.main import main
from gdn.fleet import Fleet, fit_fleet, score_fleet
from tests.fleet.plants import FAULTY, PUMPS, QUICK, pump, table, write_files


@pytest.fixture(scope="module")
def models(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    table().to_csv(folder / "history.csv")
    fit_fleet(folder / "history.csv", folder / "models", by="pump", settings=QUICK, client=client)
    return folder / "models"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The faulty pump's files from `gdn fit` and `gdn score`."""
    folder = tmp_path_factory.mktemp("alone")
    pump(FAULTY).to_csv(folder / "history.csv")
    pump(FAULTY, recent=True).to_csv(folder / "recent.csv")
    gdn("fit", folder / "history.csv", "--out", folder / "model.gdn", "--epochs", 1)
    outputs = "--out", folder / "scores.parquet", "--incidents", folder / "incidents.parquet"
    gdn("score", folder / "model.gdn", folder / "recent.csv", *outputs, "--sensors")
    return folder


def gdn(*words):
    return main(list(map(str, words)))


def outcomes(summary):
    return summary["outcome"].to_dict()


def one_table(path, recent):
    table(recent=recent).to_csv(path, sep=";", decimal=",")
    return "pump"


def partitioned(path, recent):
    rows = table(recent=recent)
    rows.assign(site="north", hour=rows.index.hour).to_parquet(
        path, partition_cols=["site", "pump", "hour"]
    )
    return "Pump"


def file_an_asset(path, recent):
    write_files(path, recent=recent)


def file_an_hour(path, recent):
    path.mkdir()
    rows = table(recent=recent)
    for hour, part in rows.groupby(rows.index.hour):
        part.to_csv(path / f"{hour}.csv.gz")
    return "pump"


def long_table(path, recent):
    rows = table(recent=recent).set_index("pump", append=True).rename_axis(columns="tag").stack()
    rows.rename("value").to_csv(path)
    return "pump"


@pytest.mark.parametrize("write", [one_table, partitioned, file_an_asset, file_an_hour, long_table])
def test_results_equal_those_of_single_runs(write, client, alone, tmp_path):
    by = write(tmp_path / "history", False)
    write(tmp_path / "recent", True)
    fit_fleet(tmp_path / "history", tmp_path / "m", by=by, settings=QUICK, client=client)
    summary = score_fleet(
        tmp_path / "m", tmp_path / "recent", tmp_path / "r", by=by, sensors=True, client=client
    )
    assert outcomes(summary) == dict.fromkeys(PUMPS, "done")
    assert summary.index[0] == FAULTY
    assert summary.loc[FAULTY, "top_sensor"] == "pressure"
    assert summary["notes"].isna().all()
    for name in ("scores.parquet", "incidents.parquet"):
        ours = pd.read_parquet(Fleet(tmp_path / "r").folder(FAULTY) / name)
        assert_frame_equal(
            ours, pd.read_parquet(alone / name), rtol=1e-3, atol=1e-3, check_like=True
        )
    top = {"assets", "fleet.json", "summary.csv", "incidents.csv"}
    assert {path.name for path in (tmp_path / "r").iterdir()} == top


def test_bad_assets_fail_alone_and_set_the_exit_status(client, tmp_path, capsys):
    data = write_files(tmp_path / "data", PUMPS[:1])
    (data / "empty.csv").touch()
    (data / "torn.parquet").write_bytes(b"PAR1\0\0")
    pump("short").head(3).to_csv(data / "short.csv")
    where = "--out", tmp_path / "m", "--scheduler", client.scheduler.address
    assert gdn("fleet", "fit", data, *where, "--epochs", 1) == 3
    shown = capsys.readouterr()
    assert "3 failed, 1 done" in shown.out
    assert f"Failed: empty: {data / 'empty.csv'}: is empty" in shown.err
    summary = pd.read_csv(tmp_path / "m" / "summary.csv", index_col="asset")
    assert outcomes(summary) == {"pump 1": "done"} | dict.fromkeys(
        ["empty", "short", "torn"], "failed"
    )
    assert Detector.load(tmp_path / "m" / summary.loc["pump 1", "folder"] / "model.gdn").sensors_


def test_the_score_command(client, models, tmp_path, capsys):
    data = write_files(tmp_path / "data", PUMPS[:2], recent=True)
    words = "fleet", "score", models, data, "--out", tmp_path / "r"
    words += "--scheduler", client.scheduler.address
    assert gdn(*words) == 0
    shown = capsys.readouterr()
    assert shown.out.splitlines()[1].startswith(FAULTY)
    assert "Absent: pump 3" in shown.err
    assert pd.read_csv(tmp_path / "r" / "incidents.csv")["asset"].iloc[0] == FAULTY
    assert gdn(*words, "--fail-on-alarm") == 1
    assert capsys.readouterr().out.endswith("incidents on pump 2; no rows came for pump 3.\n")
    stopped = *words, "--fail-on-alarm", "--maintenance", "2024-02-13", "2024-02-13"
    assert gdn(*stopped) == 1
    write_files(data, recent=True)
    (pump("pump 3", recent=True)[:3] * float("nan")).to_csv(data / "pump 3.csv")
    assert gdn(*words, "--fail-on-alarm") == 1
    assert capsys.readouterr().out.endswith("no row could be scored for pump 3.\n")
    assert gdn(*stopped) == 0
    fleet = Fleet(tmp_path / "r")
    assert set(fleet.result(FAULTY).scores["status"]) == {"off"}
    assert fleet.summary["health"].isna().all()
    write_files(data, ["new"], recent=True)
    assert gdn(*words) == 3
    assert "Failed: new: has no model" in capsys.readouterr().err


def test_a_rerun_does_only_what_changed(client, models, tmp_path):
    shutil.copytree(models, tmp_path / "m")

    def redone(run, *paths, **options):
        summary = run(*paths, by="pump", client=client, **options)
        assert set(summary["outcome"]) <= {"done", "unchanged"}
        return set(summary.index[summary["outcome"] == "done"])

    fitting = fit_fleet, tmp_path / "history.csv", tmp_path / "m"
    scoring = score_fleet, tmp_path / "m", tmp_path / "recent.csv", tmp_path / "r"
    table().to_csv(tmp_path / "history.csv")
    table(recent=True).to_csv(tmp_path / "recent.csv")
    assert redone(*fitting, settings=QUICK) == set()
    assert redone(*scoring) == set(PUMPS)
    assert redone(*scoring) == set()

    table().iloc[:-1].to_csv(tmp_path / "history.csv")
    assert redone(*fitting, settings=QUICK) == {"pump 3"}
    assert redone(*scoring) == {"pump 3"}
    (Fleet(tmp_path / "r").folder("pump 1") / "scores.parquet").unlink()
    (Fleet(tmp_path / "r").folder("pump 2") / "receipt.json").write_text("{")
    assert redone(*scoring) == {"pump 1", "pump 2"}
    assert redone(*scoring, force=True) == set(PUMPS)
    assert redone(*scoring, settings={"mute": ["pressure"]}) == set(PUMPS)
    assert Fleet(tmp_path / "r").detector(FAULTY).mute == ["pressure"]


def test_a_change_that_keeps_size_and_date_is_seen(client, models, tmp_path):
    file = write_files(tmp_path / "data", PUMPS[:1], recent=True) / "pump 1.csv"
    score_fleet(models, file.parent, tmp_path / "r", client=client)
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b".5", b".6"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    summary = score_fleet(models, file.parent, tmp_path / "r", client=client)
    assert summary.loc["pump 1", "outcome"] == "done"


def test_a_failed_or_partial_refit_keeps_the_earlier_models(client, models, tmp_path):
    shutil.copytree(models, tmp_path / "m")
    table(PUMPS[:1]).head(2).to_csv(tmp_path / "little.csv")
    summary = fit_fleet(tmp_path / "little.csv", tmp_path / "m", by="pump", client=client)
    assert outcomes(summary) == {"pump 1": "failed", "pump 2": "absent", "pump 3": "absent"}
    for name in PUMPS:
        kept, first = (Fleet(path).detector(name) for path in (tmp_path / "m", models))
        assert kept.fingerprint_ == first.fingerprint_


def test_unreadable_files_and_unnamed_rows_are_reported(client, models, tmp_path):
    (tmp_path / "data").mkdir()
    rows = table(recent=True)
    rows.assign(pump=rows["pump"].replace("pump 3", None)).to_csv(tmp_path / "data" / "a.csv")
    (tmp_path / "data" / "b.parquet").write_bytes(b"PAR1\0\0")
    summary = score_fleet(models, tmp_path / "data", tmp_path / "r", by="pump", client=client)
    assert outcomes(summary) == {
        **dict.fromkeys(PUMPS[:2], "done"),
        **dict.fromkeys(["(no name)", str(tmp_path / "data" / "b.parquet")], "failed"),
        "pump 3": "absent",
    }


def test_names_stay_text_and_inside_the_folder(client, tmp_path):
    names = ["../../up", "Pump", "pump", "=1+1", "007"]
    table(names).to_csv(tmp_path / "history.csv")
    out = tmp_path / "deep" / "er" / "m[1]"
    summary = fit_fleet(tmp_path / "history.csv", out, by="pump", settings=QUICK, client=client)
    assert outcomes(summary) == dict.fromkeys(names, "done")
    assert {path.parent.parent for path in tmp_path.rglob("*.gdn")} == {out / "assets"}
    assert len({Fleet(out).detector(name).fingerprint_ for name in names}) == len(names)
    assert "\n'=1+1," in (out / "summary.csv").read_text()


def test_urls(client, models, tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("today/all.csv", table(recent=True).to_csv())
    data, out = f"zip://today::file://{tmp_path}/data.zip", f"dir://r::file://{tmp_path}"
    for outcome in ("done", "unchanged"):
        summary = score_fleet(f"file://{models}", data, out, by="pump", client=client)
        assert outcomes(summary) == dict.fromkeys(PUMPS, outcome)
    assert len(Fleet(tmp_path / "r").scores(FAULTY)) == 200


def test_bad_arguments_are_refused_and_overwrite_nothing(client, models, tmp_path):
    data = write_files(tmp_path / "data")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "summary.csv").write_text("mine")
    manifest = json.loads((models / "fleet.json").read_text())
    new = tmp_path / "new"
    cases = {
        "holds other data": lambda: fit_fleet(data, tmp_path / "mine"),
        "lies in the input": lambda: fit_fleet(data, data / "m"),
        "folder of their own": lambda: score_fleet(models, data, models),
        "not a folder written by": lambda: score_fleet(data, data, new),
        "is not a file, nor": lambda: fit_fleet(tmp_path / "none", new),
        "is one file": lambda: fit_fleet(data / "pump 1.csv", new),
        "at least 1": lambda: fit_fleet(data, new, workers=0),
        "nowhere://": lambda: fit_fleet("nowhere://x", new, by="pump"),
        "time zone": lambda: fit_fleet(data, new, reading={"timezone": "Mars"}),
        "no column 'pump'.*leave out --by": lambda: fit_fleet(data, new, by="pump", client=client),
    }
    for message, call in cases.items():
        with pytest.raises(InputError, match=message):
            call()
    assert (tmp_path / "mine" / "summary.csv").read_text() == "mine"
    assert json.loads((models / "fleet.json").read_text()) == manifest


def test_an_assets_files_without_times_are_separate_runs(client, models, tmp_path):
    (folder := tmp_path / "data" / FAULTY).mkdir(parents=True)
    for name in ("a.csv", "b.csv"):
        pump(FAULTY, recent=True).to_csv(folder / name, index=False)
    score_fleet(models, tmp_path / "data", tmp_path / "r", client=client)
    fleet = Fleet(tmp_path / "r")
    for scores in (fleet.scores(FAULTY), fleet.result(FAULTY).scores):
        assert [name[-5:] for name in scores["file"]] == ["a.csv"] * 200 + ["b.csv"] * 200
        assert list(scores["status"][:200]) == list(scores["status"][200:])
    assert pd.read_csv(tmp_path / "r" / "incidents.csv")["file"].nunique() == 2
