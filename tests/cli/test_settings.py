"""Options from the command line, the environment and a settings file."""

import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from gdn import Detector
from gdn.cli.main import build_command, main
from tests.plant import added

ROOT = Path(__file__).parents[2]
SCORE = "score plant.gdn today.csv --out s.csv --fail-on-alarm"
FIT = "fit a.csv --out m.gdn"


@pytest.fixture
def gdn(tmp_path, monkeypatch, capsys, fitted, today):
    monkeypatch.chdir(tmp_path)
    fitted.save("plant.gdn")
    added(today, "s1", 950, 1050, 2).to_csv("today.csv")

    def run(line, toml=None):
        if toml is not None:
            Path("plant.toml").write_text(toml, encoding="utf-8-sig")
            line += " --config plant.toml"
        return main(shlex.split(line)), "".join(capsys.readouterr())

    return run


def parsed(line):
    """The parameters that a command line gives its command."""
    command, words = build_command(), shlex.split(line)
    context = command.make_context("gdn", list(words))
    while hasattr(command, "commands"):
        name, *words = words
        command = command.commands[name]
        context = command.make_context(name, list(words), parent=context)
    return context.params


def test_every_documented_command_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("gdn/cli/*.py")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages).replace("\\\n", "")
    lines = re.findall(r"^ *gdn ([a-z]+ [^\n#|>]*--[^\n|>]*?)(?:  .*| &|[|>].*)?$", text, re.M)
    commands = [line for line in lines if line.split()[0] in build_command().commands]
    assert len(commands) > 30
    for line in commands:
        for name in re.findall(r"--config (\S+)", line):
            Path(name).touch()
        assert parsed(line)


def test_options_of_several_words():
    given = parsed("evaluate m.gdn a.csv --normal -999 idle --normal=x --train b c --rows 3 d.csv")
    assert given["normal"] == ("-999", "idle", "x") and given["train"] == ("b", "c")
    assert given["data"] == ("a.csv", "d.csv")
    given = parsed(f"{FIT} --exclude 1 2 --exclude 'my stops.csv' --month-first")
    assert given["exclude"] == (["1", "2"], ["my stops.csv"]) and given["dayfirst"] is False
    assert parsed(FIT)["dayfirst"] is None


def test_the_nearer_source_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(
        'step = "1h"\nhold = "1h"\nmonth_first = true\nby = "pump"\n[fit]\nstep = "2h"\n'
        'to = 2024-03-01\nexclude = [1, 2]\nforbid-edge = ["a", "b"]\n[fleet.fit]\nout = "models"'
    )
    monkeypatch.setenv("GDN_CONFIG", "p.toml")
    given = parsed(FIT)
    assert (given["step"], given["hold"], given["end"]) == ("2h", "1h", "2024-03-01")
    assert given["exclude"] == (["1", "2"],) and given["forbid_edges"] == (("a", "b"),)
    assert given["dayfirst"] is False
    given = parsed("fleet fit a.csv")
    assert (given["step"], given["out"], given["by"], given["end"]) == (
        "1h",
        "models",
        "pump",
        None,
    )
    for name, step in (("GDN_STEP", "3h"), ("GDN_FIT_STEP", "4h")):
        monkeypatch.setenv(name, step)
        assert parsed(FIT)["step"] == step
    assert parsed(f"{FIT} --step 5h")["step"] == "5h"


def test_variables(monkeypatch):
    variables = {"MUTE": "a 'b c'", "EXCLUDE": "1 2", "HOST": "0.0.0.0", "ONCE": "1"}
    for name, value in (variables | {"WEBHOOK_URL": "http://127.0.0.1/x"}).items():
        monkeypatch.setenv(f"GDN_{name}", value)
    assert parsed(FIT)["mute"] == ("a", "b c") and parsed(FIT)["exclude"] == (["1", "2"],)
    assert parsed("dashboard")["host"] == "127.0.0.1"
    given = parsed("watch m.gdn a.csv --store s.db")
    assert given["once"] and given["webhook"] == "http://127.0.0.1/x"


def test_a_bad_variable_is_named(gdn, monkeypatch):
    monkeypatch.setenv("GDN_HEADER", "two")
    status, said = gdn(SCORE)
    assert status == 2 and "GDN_HEADER" in said


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('of-when = "s1 < 0"', "no key 'of-when' (the nearest is 'off-when')"),
        ("[fit]\nepocs = 3", "no key 'fit.epocs' (the nearest is 'epochs')"),
        ("[sensor.s1]\ntolerance = 2", "no key 'sensor' (the nearest is 'sensors')"),
        ("[sensors.s1]\ntolerence = 2", "'sensors.s1.tolerence' (the nearest is 'tolerance')"),
        ('[sensors.s1]\nrole = "mute"', "not 'mute' (the nearest is 'muted')"),
        ('[sensors.S1]\nrole = "watched"', "no sensor 'S1' (the nearest is 's1')"),
        ('[sensors.s1]\ntolerance = "2 bar"', "sensors.s1.tolerance must be a number"),
        ("[sensors.FIC.PV]\ntolerance = 2", '[sensors."FIC.PV"]'),
        ('out = "x.csv"', "out differs by command"),
        ("epochs = 2.5", "epochs: '2.5' is not a valid integer"),
        ('once = "no"', "once must be true or false"),
        ("step = 5min", "is not TOML"),
    ],
)
def test_a_mistake_is_named(gdn, toml, message):
    status, said = gdn(SCORE, toml)
    assert status == 2 and said.startswith("gdn: error: plant.toml: ") and said.count("\n") == 1
    assert message in said


def test_a_mistyped_option_is_one_line(gdn):
    status, said = gdn(f"{SCORE} --tolerence s1=2")
    assert status == 2 and "--tolerance" in said and said.count("\n") == 1


def test_tolerances_and_roles_change_without_a_refit(gdn):
    assert gdn(SCORE)[0] == 1
    assert gdn(f"{SCORE} --tolerance s1=3")[0] == 0
    for toml in ("[sensors.s1]\ntolerance = 3", "tolerance = {s1 = 3}"):
        assert gdn(f"{SCORE} --tolerance s5=0.01", toml)[0] == 0
        assert gdn(f"{SCORE} --tolerance s1=0", toml)[0] == 1
    assert gdn(SCORE, '[sensors.s1]\nrole = "muted"')[0] == 0
    assert "Inflow reads too high" in gdn(SCORE, '[sensors.s1]\ndisplay_name = "Inflow"')[1]
    assert "from the next `gdn fit`" in gdn(SCORE, '[sensors.s1]\nrole = "input"')[1]

    Detector.load("plant.gdn").set_params(tolerance={"s1": 3}).save("plant.gdn")
    assert gdn(f"{SCORE} --tolerance s5=0.01")[0] == 0
    Detector.load("plant.gdn").set_params(tolerance=None, mute=["s1"]).save("plant.gdn")
    assert gdn(SCORE, '[sensors.s5]\nrole = "watched"')[0] == 0
    assert gdn(SCORE, '[sensors.s1]\nrole = "watched"')[0] == 1


def test_a_draft_serves_fit_and_score(gdn, history):
    odd = 'FIC "1".PV\\ °'
    data = history[:1500].rename(columns={"s0": "outdoor_temp", "s2": odd}).assign(label=0)
    data.to_csv("a.csv")
    assert gdn("inspect a.csv --write-config plant.toml --timezone UTC --day-first")[0] == 0
    text = Path("plant.toml").read_text(encoding="utf-8")
    draft = tomllib.loads(text)
    assert draft["timezone"] == "UTC" and draft["day-first"] is True
    assert list(draft["sensors"]) == list(data)[:-1]
    assert draft["sensors"][odd] == {"role": "watched", "kind": "number"}
    assert "exists already" in gdn("inspect a.csv --write-config plant.toml")[1]

    text = text.replace('# group = ""', 'group = "Hall"')
    status, said = gdn(f"{FIT} --drop s7 --exclude-when 's3 > 99' --tolerance s1=2", text)
    assert status == 0 and re.search(r"brief +lasting\n  s1 +2\.?\d? +2\.?\d?\n", said)
    detector = Detector.load("m.gdn")
    assert detector.inputs == ["outdoor_temp"] and detector.exclude_when == "s3 > 99"
    assert detector.left_out_["s7"] == "dropped" and set(detector.sensor_info_["group"]) == {"Hall"}
    assert gdn("score m.gdn a.csv --out s.csv", text)[0] == 0
    assert "is also an input" in gdn("fit a.csv --out plant.toml", text)[1]


def test_one_period_of_several_files(gdn, history):
    history[:2000].to_csv("a.csv")
    history[3000:].to_csv("b.csv")
    assert gdn("fit a.csv b.csv --to 2024-01-01 --out m.gdn")[0] == 0
    assert Detector.load("m.gdn").model_.scorer.calibration.rows == 1440
    assert gdn("score m.gdn a.csv --from 2024-01-02 --out s.csv")[0] == 0
    assert len(pd.read_csv("s.csv")) == 560
    status, said = gdn("score m.gdn a.csv --from 2025-01-01 --out s.csv")
    assert status == 2 and "has no rows in the period from 2025-01-01 on" in said


def test_a_ramp_gives_a_trend_and_a_warning(gdn, today):
    ramp = (pd.Series(range(len(today)), today.index) - 1000).clip(0) / 1000
    today.assign(s1=today["s1"] + ramp).to_csv("ramp.csv")
    status, said = gdn("score plant.gdn ramp.csv --out s.csv --trends t.csv")
    worst = pd.read_csv("t.csv").iloc[0]
    assert status == 0 and worst["sensor"] == "s1" and worst["summary"][:30] in said

    Path("log.csv").write_text("date\n2024-02-03 01:30\n")
    line = "evaluate plant.gdn ramp.csv --labels log.csv --warning 2d --events e.csv"
    assert gdn(f"{line} --from 2024-02-01T08:00 --train ramp.csv", "trials = 2")[0] == 0
    assert pd.Timedelta(pd.read_csv("e.csv")["lead_time"][0]) > pd.Timedelta("1h")


def test_the_shell_completes_commands_and_options(gdn, monkeypatch):
    monkeypatch.setenv("_GDN_COMPLETE", "bash_complete")
    for line, word in (("gdn sc", "score"), ("gdn fleet fit --poo", "--pooled")):
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
        assert gdn("") == (0, f"plain,{word}\n")
