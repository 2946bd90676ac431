"""The options that set up a detector, shared by the commands that fit or score."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gdn.cli.command import Args
from gdn.cli.config import DROPPED, INPUT, MUTED, WATCHED
from gdn.cli.parameters import BySensor, Option, PeriodOption
from gdn.cli.printing import printable
from gdn.errors import InputError
from gdn.phrases import listing

if TYPE_CHECKING:
    from gdn.detector import Detector

_ALARMS: dict[str, Any] = {"section": "Alarms"}
_MODEL: dict[str, Any] = {"section": "Model"}
_MANY: dict[str, Any] = {"section": "Model", "multiple": True}
# The keywords by sensor, each with its key in a sensor's table, by whether they need a refit.
_FIXED = {"kinds": "kind", "placeholders": ""}
_CHANGEABLE = {"tolerance": "tolerance", "display_names": "display_name", "groups": "group"}
_EDGES = {"allow": "use only such edges", "require": "keep this edge", "forbid": "never use it"}


def _codes(text: str) -> list[str]:
    return [] if text == "none" else text.split(",")


# The settings that a model remembers from `fit`, and that scoring may override.
SCORING = [
    Option(
        "--false-alarm-every",
        "BUDGET",
        "one false alarm in this long (7d) or this many rows (default: 4000 rows)",
        **_ALARMS,
    ),
    Option(
        "--tolerance",
        "SENSOR=SIZE",
        "a smaller departure, in the sensor's units, never alarms",
        type=BySensor(float),
        multiple=True,
        **_ALARMS,
    ),
    Option("--mute", "SENSOR", "ignore this sensor", multiple=True, **_ALARMS),
    Option("--off-when", "CONDITION", "when the equipment is stopped: 'pump_speed < 5'", **_ALARMS),
    Option("--device", "DEVICE", "auto (the default), cpu or cuda", default="auto", **_ALARMS),
]
EXCLUDE = PeriodOption("--exclude", "leave this period out")
FITTING = [
    *SCORING,
    Option(
        "--input inputs",
        "SENSOR",
        "a setpoint or the weather: informs the estimates, never alarms",
        **_MANY,
    ),
    Option("--drop", "COLUMN", "leave this column out", **_MANY),
    Option(
        "--exclude-when", "CONDITION", "rows not to learn from, which are still scored", **_MODEL
    ),
    Option(
        "--kind kinds",
        "COLUMN=KIND",
        "watch it as a number, on/off, counter, angle or states",
        type=BySensor(),
        **_MANY,
    ),
    Option(
        "--placeholder placeholders",
        "SENSOR=VALUES",
        "what stands for no reading, such as -1,999; or none",
        type=BySensor(_codes),
        **_MANY,
    ),
    *(
        Option(
            f"--{rule}-edge {rule}_edges",
            "SOURCE TARGET",
            f"{meaning}; '*' is every sensor",
            nargs=2,
            **_MANY,
        )
        for rule, meaning in _EDGES.items()
    ),
    Option(
        "--network",
        None,
        "paper is GDN as published; gat, gatv2 and gcn swap in that layer",
        type=click.Choice(["default", "paper", "gat", "gatv2", "gcn"]),
        **_MODEL,
    ),
    Option("--neighbours", "N", "edges into a sensor (10)", type=int, **_MODEL),
    Option("--heads", "N", "attention heads (1)", type=int, **_MODEL),
    Option("--average-heads", None, "average the heads instead of concatenating them", **_MODEL),
    Option("--epochs", "N", "the most epochs (30)", type=int, **_MODEL),
    Option("--seed random_state", "N", "(0)", type=int, **_MODEL),
]
SENSORS = Option("--sensors", None, "add each sensor's score and expected value", own=True)
# What `gdn score` and `gdn fleet score` both take.
BATCH = [SENSORS, PeriodOption("--maintenance", "mark this period as off"), *SCORING]


def detector_keywords(args: Args) -> dict[str, Any]:
    """The `Detector` keywords that the user gave, in options and in the sensors' tables."""
    config, fitting = args.config, "inputs" in vars(args)
    options = {str(each.name): each for each in (FITTING if fitting else SCORING)}
    given = {name: vars(args)[name] for name in options}
    dropped = dict.fromkeys([*given.get("drop", ()), *config.having(DROPPED)])
    if fitting:
        given |= {"drop": list(dropped), "concat": False if given.pop("average_heads") else None}
    for keyword, role in {"mute": MUTED, "inputs": INPUT}.items():
        if keyword in given:
            more = [name for name in config.having(role) if name not in dropped]
            given[keyword] = list(dict.fromkeys([*given[keyword], *more]))
    for keyword, key in (_FIXED | _CHANGEABLE if fitting else _CHANGEABLE).items():
        # Naming one sensor on the command line keeps what the file says of the others.
        filed = dict(options[keyword].type(word) for word in config.options.get(keyword, ()))
        filed = {k: v for k, v in (filed | config.each(key)).items() if k not in dropped}
        given[keyword] = filed | ({} if keyword in args.filed else dict(given.get(keyword, ())))
    return {name: value for name, value in given.items() if value not in (None, [], {})}


def load_detector(args: Args) -> "Detector":
    """The model, with the settings that need no refit changed as the user asks."""
    from gdn.detector import Detector

    detector, config = Detector.load(args.model, device=args.device), args.config
    config.check_sensors([*detector.sensors_, *detector.left_out_])
    keywords, roles = detector_keywords(args), config.each("role")
    unused = set(detector.left_out_) & set(config.sensors)
    for name in set(_CHANGEABLE) & set(keywords):
        stored = {str(sensor): value for sensor, value in (getattr(detector, name) or {}).items()}
        keywords[name] = stored | {k: v for k, v in keywords[name].items() if k not in unused}
    if roles:
        kept = [] if args.mute else [name for name in _names(detector.mute) if name not in roles]
        keywords["mute"] = [n for n in [*keywords.get("mute", ()), *kept] if n not in unused]
    fitted = dict.fromkeys(_names(detector.inputs), INPUT) | dict.fromkeys(unused, DROPPED)
    if changed := [n for n, role in roles.items() if role not in (MUTED, fitted.get(n, WATCHED))]:
        note = f"the role of {listing(changed)} in {config.path} holds from the next `gdn fit`"
        print(printable(f"Note: {note}."), file=sys.stderr)
    return detector.set_params(**keywords)


def _names(given: Any) -> list[str]:
    one = isinstance(given, str | int)
    return [] if given is None else [str(name) for name in ([given] if one else given)]


def read_period_arguments(given: list[list[str]], args: Args) -> list[tuple[Any, Any]]:
    """The (start, end) pairs of a `PeriodOption`."""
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
