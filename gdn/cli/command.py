"""A Click command with a settings file, help in sections, and options of several words."""

import inspect
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

import click
from click.core import ParameterSource

from gdn.cli.config import Config
from gdn.cli.parameters import Option

_FLAG = re.compile(r"-[-a-zA-Z]")  # neither -999 nor the - of standard input


class Args(SimpleNamespace):
    """Each parameter by name; the `config` file; and the names `typed`, or `filed` in it."""


class _Verbatim(click.Command):
    """Shows its help text as it is written, so that examples keep their lines."""

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\n{inspect.cleandoc(self.help or '')}\n")


class Group(_Verbatim, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Command(_Verbatim):
    def __init__(
        self,
        name: str,
        summary: str,
        help: str | None,
        parameters: Sequence[click.Parameter],
        run: Callable[[Args], int | None],
    ) -> None:
        text = "a TOML file of options and sensors; see `gdn inspect --write-config`"
        config = Option("--config", "FILE", text, is_eager=True, callback=_read_config)
        super().__init__(name, params=[*parameters, config], help=help, short_help=summary)
        self.run = run

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        several = {p.opts[0]: p for p in self.params if isinstance(p, Option) and p.several}
        words, at = [], 0
        while at < len(args) and args[at] != "--":
            word, values = args[at], []
            if word in several:
                values = list(takewhile(lambda value: not _FLAG.match(value), args[at + 1 :]))
            words += several[word].repeated(values) if values else [word]
            at += 1 + len(values)
        return super().parse_args(ctx, words + args[at:])

    def invoke(self, ctx: click.Context) -> int:
        given = {k: list(v) if isinstance(v, tuple) else v for k, v in ctx.params.items()}
        typed, filed = (
            {name for name in given if ctx.get_parameter_source(name) == source}
            for source in (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP)
        )
        return self.run(Args(**given, typed=typed, filed=filed)) or 0

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx)):
                sections.setdefault(getattr(each, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def _read_config(ctx: click.Context, _: Any, path: str | None) -> Config:
    if path is None or ctx.resilient_parsing:
        return Config()
    config = Config.read(path, ctx)
    ctx.default_map = config.options
    return config
