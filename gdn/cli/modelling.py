"""The options that set up a detector, shared by the commands that fit or score."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gdn.cli.command import Args
from gdn.cli.config import DROPPED, INPUT, MUTED
from gdn.cli.parameters import BySensor, Option, PeriodOption
from gdn.cli.printing import printable
from gdn.errors import InputError
from gdn.phrases import listing

if TYPE_CHECKING:
    from gdn.detector import Detector

_ALARMS: dict[str, Any] = {"section": "Alarms"}
_MODEL: dict[str, Any] = {"section": "Model"}
_MANY: dict[str, Any] = {"section": "Model", "multiple": True}
_BY_SENSOR = ("tolerance", "display_names", "groups")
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
    """The `Detector` keywords that the user gave. Options win over the sensors' tables."""
    config, fitting = args.config, "inputs" in vars(args)
    given = {
        str(each.name): vars(args)[str(each.name)] for each in (FITTING if fitting else SCORING)
    }
    roles, tables = {"mute": MUTED}, {key: key.removesuffix("s") for key in _BY_SENSOR}
    if fitting:
        roles |= {"inputs": INPUT, "drop": DROPPED}
        tables |= {"kinds": "kind", "placeholders": ""}
        given["concat"] = False if given.pop("average_heads") else None
    dropped = {*given.get("drop", ()), *config.having(DROPPED)}
    for keyword, role in roles.items():
        more = [name for name in config.having(role) if role == DROPPED or name not in dropped]
        given[keyword] = list(dict.fromkeys([*given[keyword], *more]))
    for keyword, key in tables.items():
        # Naming one sensor on the command line keeps what the file says of the others.
        filed = _filed(keyword, config.options.get(keyword, ())) | config.each(key)
        kept = {name: value for name, value in filed.items() if name not in dropped}
        own = dict(given.get(keyword, ()))
        given[keyword] = kept | own
    return {name: value for name, value in given.items() if value not in (None, [], {})}


def _filed(keyword: str, words: list[str]) -> dict[str, Any]:
    return dict(o.type(word) for o in FITTING if o.name == keyword for word in words)


def load_detector(args: Args) -> "Detector":
    """The model, with the settings that need no refit changed as the user asks."""
    from gdn.detector import Detector

    detector, config = Detector.load(args.model, device=args.device), args.config
    keywords, left_out = detector_keywords(args), detector.left_out_
    config.check_sensors([*detector.sensors_, *left_out])
    unused = set(left_out) & set(config.sensors)
    for name in set(_BY_SENSOR) & set(keywords):
        stored = {str(sensor): value for sensor, value in (getattr(detector, name) or {}).items()}
        keywords[name] = stored | {k: v for k, v in keywords[name].items() if k not in unused}
    if roles := config.each("role"):
        muted = [name for name in map(str, _listed(detector.mute)) if name not in roles]
        muted = [*keywords.get("mute", ()), *muted * (not args.mute)]
        keywords["mute"] = [name for name in muted if name not in unused] or None
        inputs = set(map(str, _listed(detector.inputs)))
        fitted = {name: INPUT if name in inputs else "" for name in map(str, detector.sensors_)}
        if changed := [
            name
            for name, role in roles.items()
            if role != MUTED and fitted.get(name, DROPPED) != role * (role in (INPUT, DROPPED))
        ]:
            note = f"the role of {listing(changed)} in {config.path} holds from the next `gdn fit`"
            print(printable(f"Note: {note}."), file=sys.stderr)
    return detector.set_params(**keywords)


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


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
