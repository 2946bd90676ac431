"""Names that a user gives, checked against those that exist."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from gdn.errors import InputError


def check_names(names: Iterable[str], known: Sequence[str], what: str) -> None:
    """Refuse the first name that is not `known`, as "no `what` 'name'" with the nearest match."""
    for name in names:
        if name not in known:
            nearest = get_close_matches(str(name), list(map(str, known)), n=1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise InputError(f"found no {what} {name!r}{hint}")
