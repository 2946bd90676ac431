"""The settings file: options for every command or for one, and a table for each sensor."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import click

from gdn.cli.parameters import BySensor, Option, PeriodOption
from gdn.errors import InputError

WATCHED, INPUT, MUTED, DROPPED = ROLES = ("watched", "input", "muted", "dropped")
SENSOR_KEYS = ("role", "kind", "display_name", "group", "tolerance")


@dataclass(frozen=True)
class Config:
    path: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # the running command's
    sensors: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str, ctx: click.Context) -> "Config":
        """Check the whole file, and keep what the command of `ctx` uses."""
        try:
            table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            sensors = table.pop("sensors") if isinstance(table.get("sensors"), dict) else {}
            root = ctx.find_root().command
            options = _options(table, root, "", ctx.command_path.split()[1:], ctx)
            return cls(path, options, {name: _sensor(name, own) for name, own in sensors.items()})
        except UnicodeDecodeError:
            raise InputError(f"{path}: a settings file is TOML text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            hint = 'text goes in quotes, as in step = "5min"'
            raise InputError(f"{path}: is not TOML: {error}; {hint}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def each(self, key: str) -> dict[str, Any]:
        """One key's value for the sensors that have it."""
        return {name: own[key] for name, own in self.sensors.items() if key in own}

    def having(self, role: str) -> list[str]:
        return [name for name, own in self.each("role").items() if own == role]

    def check_sensors(self, columns: Iterable[object]) -> None:
        """Refuse a table for a sensor that is none of these."""
        known = dict.fromkeys(map(str, columns))
        for name in self.sensors:
            if name not in known:
                raise InputError(f"{self.path}: there is no sensor {name!r}{_nearest(name, known)}")


def _options(
    table: dict[str, Any],
    command: click.Command,
    where: str,
    running: list[str] | None,
    ctx: click.Context,
) -> dict[str, Any]:
    """The values for the `running` command, if it is this one or under it; inner tables win."""
    inner: dict[str, click.Command] = getattr(command, "commands", {})
    takers: dict[str, list[tuple[click.Command, Option]]] = {}
    for leaf, option in _all_options(command):
        for flag in {*option.opts, *option.secondary_opts} - {"--config"}:
            takers.setdefault(flag[2:], []).append((leaf, option))
    values: dict[str, Any] = {}
    nested: dict[str, Any] = {}
    for written, value in table.items():
        key, name = written.replace("_", "-"), where + written
        if key in inner:
            if not isinstance(value, dict):
                raise InputError(f"{name} is a command; put its options under [{name}]")
            rest = running[1:] if running and running[0] == key else None
            nested |= _options(value, inner[key], f"{name}.", rest, ctx)
            continue
        if key not in takers:
            tables = [*inner, *["sensors"] * (not where)]
            known = tables if isinstance(value, dict) and tables else [*takers, *tables]
            raise InputError(f"there is no key {name!r}{_nearest(key, known)}")
        for leaf, option in takers[key]:
            if option.own and inner:
                example = where + next(n for n, c in inner.items() if leaf in dict(_all_options(c)))
                raise InputError(
                    f"{name} differs by command; put it in a command's table, such as [{example}]"
                )
            plain = _checked(option, value, name, ctx)
            if running is not None and leaf is ctx.command:
                values[str(option.name)] = (
                    not plain if f"--{key}" in option.secondary_opts else plain
                )
    return values | nested


def _all_options(command: click.Command) -> Iterator[tuple[click.Command, Option]]:
    yield from ((command, each) for each in command.params if isinstance(each, Option))
    for inner in getattr(command, "commands", {}).values():
        yield from _all_options(inner)


def _checked(option: Option, value: Any, name: str, ctx: click.Context) -> Any:
    """A TOML value as the words that the command line would give."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, without quotes")
        return value
    if isinstance(option.type, BySensor) and isinstance(value, dict):
        value = [f"{k}={','.join(_texts(v, name)) or 'none'}" for k, v in value.items()]
    words: Any
    if not option.multiple:
        words = _text(value, name)
    elif isinstance(option, PeriodOption) or option.nargs > 1:
        many = isinstance(value, list) and (not value or any(isinstance(v, list) for v in value))
        words = [_texts(each, name) for each in (value if many else [value])]
    else:
        words = _texts(value, name)
    try:
        option.type_cast_value(ctx, words)
    except click.BadParameter as error:
        raise InputError(f"{name}: {error.message}") from None
    return words


def _texts(value: Any, name: str) -> list[str]:
    return [_text(each, name) for each in (value if isinstance(value, list) else [value])]


def _text(value: Any, name: str) -> str:
    if isinstance(value, bool | list | dict):
        raise InputError(f"{name} must be one text, number or date")
    return value.isoformat() if isinstance(value, date) else str(value)


def _sensor(sensor: str, table: Any) -> dict[str, Any]:
    from gdn.tables.kinds import KINDS

    if not isinstance(table, dict):
        raise InputError(f"sensors.{sensor} must be a table, as in [sensors.{sensor}]")
    values = {}
    for written, value in table.items():
        key, name = written.replace("-", "_"), f"sensors.{sensor}.{written}"
        if isinstance(value, dict):
            raise InputError(f'a name with dots goes in quotes: [sensors."{sensor}.{written}"]')
        if key not in SENSOR_KEYS:
            raise InputError(f"there is no key {name!r}{_nearest(key, SENSOR_KEYS)}")
        if key != "tolerance":
            value = _text(value, name)
        elif type(value) not in (int, float) or not 0 <= value < float("inf"):
            raise InputError(f"{name} must be a number from 0, without quotes or a unit")
        if (choices := {"role": ROLES, "kind": KINDS}.get(key)) and value not in choices:
            raise InputError(
                f"{name} must be one of {', '.join(choices)}, "
                f"not {value!r}{_nearest(str(value), choices)}"
            )
        values[key] = value
    return values


def _nearest(word: str, known: Iterable[str]) -> str:
    folded = {each.casefold(): each for each in known}
    match = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=0)
    return f" (the nearest is {folded[match[0]]!r})" if match else ""
