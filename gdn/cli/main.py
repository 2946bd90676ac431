"""The `gdn` command: pick a subcommand, and turn bad input into one line.

Each subcommand is a module with a docstring (its help), ``add_arguments(parser)`` and
``run(args) -> int | None``. It imports torch and pandas inside ``run``, which keeps help fast.
"""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from gdn import InputError, __version__
from gdn.cli.printing import printable
from gdn.failures import machine_failure

COMMANDS = {
    "demo": "fit and score a simulated water plant",
    "inspect": "say how a file is read and grade each sensor",
    "fit": "learn normal operation from history",
    "score": "score data with a model and list the incidents",
    "graph": "export the learned sensor graph",
    "evaluate": "backtest a model on labels or injected faults",
    "dashboard": "open the monitoring dashboard",
    "watch": "score a live feed into a store",
    "export": "write the scores held in a store",
    "alerts": "list a store's undelivered alerts, and send them again",
    "retrain": "fit a new model on a store's history",
    "fleet": "fit or score one model per asset",
}
BAD_INPUT = 2
INTERRUPTED = 130


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    """The parser, with the arguments of the `chosen` subcommand filled in."""
    parser = argparse.ArgumentParser(
        prog="gdn",
        description="Find anomalies in sensor data, and the sensor to look at.",
        epilog="Start with `gdn demo`. `gdn COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"gdn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = import_module(f"gdn.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a sensor's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    warnings.formatwarning = lambda message, *_, **__: f"Note: {printable(message)}\n"
    args = build_parser(words[0]).parse_args(words)
    try:
        return args.run(args) or 0
    except InputError as error:
        message = str(error)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (MemoryError, RuntimeError) as error:
        if not (message := machine_failure(error) or ""):
            raise
    except KeyboardInterrupt:
        return INTERRUPTED
    print("gdn: error:", printable(message), file=sys.stderr)
    return BAD_INPUT


def console() -> int:
    """`main` as a whole process."""
    # Importing torch makes a million objects that live to the end; do not search them for garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return main()
