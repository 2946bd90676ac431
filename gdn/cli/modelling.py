"""The options that set up a detector, shared by the commands that fit or score."""

import argparse
from pathlib import Path
from typing import Any

from gdn.errors import InputError

_SCORING = ("false_alarm_every", "mute", "off_when")
_FITTING = (
    *("drop", "kinds", "placeholders"),
    *("inputs", "allow_edges", "require_edges", "forbid_edges", "network"),
    *("neighbours", "heads", "concat", "epochs", "random_state"),
)


def add_scoring_arguments(parser: argparse.ArgumentParser) -> None:
    """The settings that a model remembers from `fit`, and that scoring may override."""
    group = parser.add_argument_group("alarms")
    group.add_argument(
        "--false-alarm-every",
        metavar="BUDGET",
        help="one false alarm in this long (7d) or this many rows (default: 4000 rows)",
    )
    group.add_argument("--mute", action="append", metavar="SENSOR", help="ignore this sensor")
    group.add_argument(
        "--off-when", metavar="CONDITION", help="when the equipment is stopped: 'pump_speed < 5'"
    )
    group.add_argument("--device", default="auto", help="auto (the default), cpu or cuda")


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    """What `gdn score` and `gdn fleet score` both take."""
    parser.add_argument(
        "--sensors", action="store_true", help="add each sensor's score and expected value"
    )
    add_period_argument(parser, "--maintenance", "mark this period as off")
    add_scoring_arguments(parser)


def add_fitting_arguments(parser: argparse.ArgumentParser) -> None:
    """Every setting of a new detector."""
    add_scoring_arguments(parser)
    group = parser.add_argument_group("model")
    group.add_argument(
        "--input",
        dest="inputs",
        action="append",
        metavar="SENSOR",
        help="a setpoint or the weather: informs the estimates, never alarms",
    )
    group.add_argument("--drop", action="append", metavar="COLUMN", help="leave this column out")
    group.add_argument(
        "--kind",
        dest="kinds",
        action="append",
        metavar="COLUMN=KIND",
        help="watch it as a number, on/off, counter, angle or states",
    )
    group.add_argument(
        "--placeholder",
        dest="placeholders",
        action="append",
        metavar="SENSOR=VALUES",
        help="what stands for no reading, such as -1,999; or none",
    )
    meanings = {
        "allow": "use only such edges",
        "require": "keep this edge",
        "forbid": "never use it",
    }
    for rule, meaning in meanings.items():
        group.add_argument(
            f"--{rule}-edge",
            dest=f"{rule}_edges",
            action="append",
            nargs=2,
            metavar=("SOURCE", "TARGET"),
            help=f"{meaning}; '*' is every sensor",
        )
    group.add_argument(
        "--network",
        choices=["default", "paper", "gat", "gatv2", "gcn"],
        help="paper is GDN as published; gat, gatv2 and gcn swap in that layer",
    )
    group.add_argument("--neighbours", type=int, metavar="N", help="edges into a sensor (10)")
    group.add_argument("--heads", type=int, metavar="N", help="attention heads (1)")
    group.add_argument(
        "--average-heads",
        dest="concat",
        action="store_const",
        const=False,
        help="average the heads instead of concatenating them",
    )
    group.add_argument("--epochs", type=int, metavar="N", help="the most epochs (30)")
    group.add_argument("--seed", dest="random_state", type=int, metavar="N", help="(0)")


def detector_keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The `Detector` keywords that the user gave."""
    given = {name: getattr(args, name, None) for name in (*_SCORING, *_FITTING, "device")}
    if given["kinds"]:
        given["kinds"] = _pairs(given["kinds"])
    if given["placeholders"]:
        pairs = _pairs(given["placeholders"]).items()
        given["placeholders"] = {name: [] if v == "none" else v.split(",") for name, v in pairs}
    return {name: value for name, value in given.items() if value is not None}


def _pairs(words: list[str]) -> dict[str, str]:
    for word in (word for word in words if "=" not in word):
        raise InputError(f"{word!r} must have the form NAME=VALUE")
    return dict(word.rsplit("=", 1) for word in words)


def add_period_argument(parser: argparse.ArgumentParser, flag: str, meaning: str) -> None:
    """An option that takes START END, or a file with such columns, and may be repeated."""
    parser.add_argument(
        flag,
        action="append",
        nargs="+",
        default=[],
        metavar="PERIOD",
        help=f"{meaning}: START END (inclusive), or a file with start and end columns",
    )


def read_period_arguments(
    given: list[list[str]], args: argparse.Namespace
) -> list[tuple[Any, Any]]:
    """The (start, end) pairs of an option added by `add_period_argument`."""
    periods: list[tuple[Any, Any]] = []
    for words in given:
        if len(words) == 2:
            periods.append((words[0], words[1]))
        elif len(words) == 1 and Path(words[0]).is_file():
            from gdn.evaluation import read_periods

            table = read_periods(words[0], dayfirst=args.dayfirst, timezone=args.timezone)
            periods += zip(table["start"], table["end"], strict=True)
        else:
            raise InputError(f"{' '.join(words)}: a period is START END, or a file of periods")
    return periods


def period_files(given: list[list[str]]) -> list[str]:
    """The files among those arguments, which no output may replace."""
    return [words[0] for words in given if len(words) == 1]
