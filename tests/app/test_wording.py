import ast
import re
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gdn
from gdn.app.wording import FILE_OPTIONS, in_page_terms
from gdn.tables.options import Options

WHERE = ". Reading options are on Data and model."


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (
            "a.csv: cannot read the time '--year' in \"it's --sep\"; give --time-format, or "
            "--time-column none for row numbers",
            "a.csv: cannot read the time '--year' in \"it's --sep\"; give “Time format”, or "
            "“Time column: none” for row numbers" + WHERE,
        ),
        (
            "give --day-first or --month-first (dayfirst=True or False in Python)",
            "give “Dates: Day first” or “Dates: Month first”" + WHERE,
        ),
        (
            "give --decimal , or --decimal .",
            "give “Decimal mark: ,” or “Decimal mark: .”" + WHERE,
        ),
        (
            "the model's step; read the model's data with --step 1.5s",
            "the model's step; read the model's data with “Step: 1.5s”" + WHERE,
        ),
        (
            "fit it with --drop 'a (b)' (in Python, drop=['a (b)'])",
            "fit it with “Sensors to leave out” 'a (b)'",
        ),
        ("a longer --warning takes it in.", "a longer “Warning time” takes it in."),
        ("--kind and --placeholder (kinds= and placeholders= in Python) overrule this.", ""),
        (
            "a.db: is a database; give it as sqlite:///a.db, with --table or --query",
            "a.db: is a database",
        ),
        ("--step.csv: has FT--year, --years and x; y. z", None),
    ],
)
def test_flags_become_controls(message, said):
    assert in_page_terms(message) == (message if said is None else said)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["--sep", "--table", "(a=1 in Python)", *"'\"\\;. x", "; "])))
def test_quoted_text_is_left_alone(pieces):
    found = f"the model's sensor {''.join(pieces)!r} is absent"
    assert in_page_terms(f"{found}; see --warning") == f"{found}; see “Warning time”"


def test_every_flag_that_a_page_can_meet_is_reworded_or_left_out():
    root, unknown, seen = Path(gdn.__file__).parent, [], 0
    for package in ("tables", "signals", "model", "scoring", "explain", "storage", "evaluation"):
        for path in (root / package).rglob("*.py"):
            if "servers" in path.parts or path == root / "evaluation" / "text.py":
                continue
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in set(nodes) - docstrings:
                if isinstance(node, ast.Constant) and re.search("--[a-z]", str(node.value)):
                    seen += 1
                    unknown += re.findall("--[a-z-]+", in_page_terms(node.value))
    assert seen > 30
    assert unknown == []


def test_every_option_for_a_file_has_a_control_and_none_for_a_server():
    without = {field.name for field in fields(Options)} - {each.name for each in FILE_OPTIONS}
    assert without == {"table", "query", "node", "start", "end", "model_step"}
