"""Click's options and arguments, as gdn's commands use them."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

import click

PATHS = {"COLUMN_OR_FILE", "DATA", "FILE", "FILE.html", "FOLDER", "MODEL", "SOURCE", "STORE"}
JOIN = "\0"  # between the words of one value; no shell can pass it


class Argument(click.Argument):
    """A path, which the shell completes. The command's help text describes it."""

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__([name], type=click.Path(readable=False), **settings)


class Option(click.Option):
    """An option that the environment and a settings file can give too.

    `section` is its heading in the help. With `several`, it takes the words up to the next option.
    One that is `own` means something else to each command, so it is never set for all at once.
    """

    def __init__(
        self,
        names: str,
        metavar: str | None,
        help: str,
        *,
        section: str = "Options",
        several: bool = False,
        own: bool = False,
        **settings: Any,
    ) -> None:
        if metavar in PATHS:
            settings["type"] = click.Path(readable=False)
        if several:
            settings["multiple"] = True
        if metavar is None and "type" not in settings:
            settings["is_flag"] = True
        super().__init__(names.split(), metavar=metavar, help=help, **settings)
        self.section, self.several, self.own = section, several, own

    def repeated(self, words: Sequence[str]) -> list[str]:
        """Several words as Click takes them: each with the option's name."""
        return [f"{self.opts[0]}={word}" for word in words]

    def variables(self, ctx: click.Context) -> list[str]:
        """Such as GDN_FIT_STEP, then GDN_STEP."""
        starts = [ctx.command_path, *["gdn"] * (not self.own)]
        names = [f"{start} {flag[2:]}" for start in starts for flag in self.opts]
        return [name.upper().replace(" ", "_").replace("-", "_") for name in names]

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        names = self.variables(ctx) if self.allow_from_autoenv else []
        given = filter(None, map(os.environ.get, names))
        return next(given, None) or super().resolve_envvar_value(ctx)

    def value_from_envvar(self, ctx: click.Context) -> Any:
        text = self.resolve_envvar_value(ctx)
        if text is None or not self.multiple:
            return text
        try:
            return self.grouped(shlex.split(text))  # a sensor's name may hold spaces
        except ValueError:
            raise click.BadParameter(f"a quote in {text!r} is not closed", ctx, self) from None

    def grouped(self, words: list[str]) -> list[Any]:
        """Words as the values of an option that may be repeated."""
        if self.nargs == 1:
            return words
        return [words[at : at + self.nargs] for at in range(0, len(words), self.nargs)]

    def get_error_hint(self, ctx: click.Context | None) -> str:
        source = ctx and ctx.get_parameter_source(str(self.name))
        if ctx and source == click.core.ParameterSource.ENVIRONMENT:
            return next(filter(os.environ.get, self.variables(ctx)), self.opts[0])
        return self.opts[0]


class PeriodOption(Option):
    """START END, or a file of periods; each value is a list of those words."""

    def __init__(self, flag: str, meaning: str) -> None:
        text = f"{meaning}: START END (inclusive), or a file with start and end columns"
        super().__init__(flag, "PERIOD", text, several=True, type=_words)

    def repeated(self, words: Sequence[str]) -> list[str]:
        return super().repeated([JOIN.join(words)])

    def grouped(self, words: list[str]) -> list[Any]:
        return [words]


def _words(value: str | list[str]) -> list[str]:
    return value.split(JOIN) if isinstance(value, str) else value


class BySensor(click.ParamType):
    """NAME=VALUE, as a pair."""

    name = "pair"

    def __init__(self, value: Any = str) -> None:
        self.value = click.types.convert_type(value)

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, Any]:
        name, equals, text = str(value).rpartition("=")
        if not equals:
            self.fail(f"{value!r} must have the form NAME=VALUE", param, ctx)
        return name, self.value(text, param, ctx)
