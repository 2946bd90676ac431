"""The `gdn` command: pick a subcommand, and turn bad input into one line.

Each subcommand is a module with a docstring (its help), ``PARAMETERS`` and
``run(args) -> int | None``. It imports torch and pandas inside ``run``, which keeps help fast.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

import click

from gdn import InputError, __version__
from gdn.addresses import without_secrets
from gdn.cli.command import Command, Group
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
COMPLETE = "_GDN_COMPLETE"
EPILOG = f"""Start with `gdn demo`. `gdn COMMAND --help` describes a command.

\b
For completion, add a line to your shell's startup file:
  bash   eval "$({COMPLETE}=bash_source gdn)"
  zsh    eval "$({COMPLETE}=zsh_source gdn)"
  fish   {COMPLETE}=fish_source gdn | source
"""
BAD_INPUT = 2
INTERRUPTED = 130


def build_command() -> Group:
    """The `gdn` command with all of its subcommands."""
    root = Group(
        "gdn",
        help="Find anomalies in sensor data, and the sensor to look at.",
        epilog=EPILOG,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMANDS.items():
        module = import_module(f"gdn.cli.{name}")
        root.add_command(
            Group(name, module.stages(), help=module.__doc__, short_help=summary)
            if name == "fleet"
            else Command(name, summary, module.__doc__, module.PARAMETERS, module.run)
        )
    return click.version_option(__version__, message="gdn %(version)s")(root)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a sensor's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    warnings.formatwarning = lambda message, *_, **__: f"Note: {printable(message)}\n"
    root = build_command()
    if instruction := os.environ.get(COMPLETE):
        from click.shell_completion import shell_complete

        return shell_complete(root, {}, "gdn", COMPLETE, instruction)
    try:  # not `root.main`, which exits with 1, the status of an alarm, on a broken pipe
        with root.make_context("gdn", words) as context:
            return root.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BAD_INPUT
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "gdn"
        message = f"{error.format_message()} See `{command} --help`."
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
    print("gdn: error:", printable(without_secrets(message, words)), file=sys.stderr)
    return BAD_INPUT


def console() -> int:
    """`main` as a whole process."""
    # Importing torch makes a million objects that live to the end; do not search them for garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    return main()
