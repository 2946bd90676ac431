"""Long tags as short labels that still tell them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar
from unicodedata import east_asian_width

Name = TypeVar("Name", bound=Hashable)

_WIDE = "\u1100-\u11ff\u2e80-\U0003ffff"
_SMALL = rf"[^\W\d_A-Z{_WIDE}]"
# A word ends at a separator, at a capital, or after its number. East Asian letters stand alone.
_WORD = re.compile(
    rf"((?:[A-Z]{{1,12}}(?!{_SMALL})|[A-Z]?{_SMALL}{{1,14}})\d{{0,8}}|\d{{1,8}}|.)"
    r"([\"')\]}]*)([\W_]{0,4})",
    re.DOTALL,
)


class _Word(NamedTuple):
    text: str
    separator: str
    key: tuple[str, str]  # a bare number means something only with the word before it


def short_names(names: Iterable[Name], length: int, among: Iterable[Name] = ()) -> dict[Name, str]:
    """Plain labels, all different, that are at most `length` narrow letters wide.

    A name that fits is kept whole. A longer one keeps the words that tell it from the other
    `names` and from those `among` which it occurs, and then what else fits. Labels that would
    still be alike are numbered, even if the number alone is longer than `length`.
    """
    labels = {name: str(name) for name in names}
    if long := [name for name, text in labels.items() if width(text) > length]:
        words = {name: _words(str(name)) for name in [*labels, *among]}
        holders: dict[tuple[str, str], int] = defaultdict(int)  # as a bit for each name
        for bit, own in enumerate(words.values()):
            for word in own:
                holders[word.key] |= 1 << bit
        rivals = sum(width(str(name)) > length for name in words)
        for name in long:
            sets = [holders[word.key] for word in words[name]]
            labels[name] = _shortened(words[name], sets, rivals, length)
    return _numbered(labels, length)


def width(text: str) -> int:
    """In narrow letters; East Asian ones take the room of two."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def _words(text: str) -> list[_Word]:
    words, before = [], ""
    for word, closing, separator in _WORD.findall(text):
        words.append(_Word(word + closing, separator, (before * word.isdigit(), word)))
        before = word
    return words


def _shortened(words: list[_Word], holders: list[int], rivals: int, length: int) -> str:
    kept = _telling(holders)
    if width(_joined(words, kept)) > length:
        return _abbreviated(words, kept, length)
    counts = [names.bit_count() for names in holders]
    distances = [min(abs(at - other) for other in kept) for at in range(len(words))]

    def glued(at: int) -> bool:
        """Whether this word and the next belong together, as in DischargeFlow or mode="idle"."""
        inside = 0 <= at < len(words) - 1
        return inside and words[at].separator[:1] in "=" and words[at].text.isascii()

    def completes(at: int) -> bool:
        return (at - 1 in kept and glued(at - 1)) or (at + 1 in kept and glued(at))

    def rank(at: int) -> tuple[int, ...]:
        return counts[at] >= rivals, not completes(at), counts[at], distances[at], -at

    untried = set(range(len(words))) - kept
    while near := [at for at in untried if counts[at] < rivals or {at - 1, at + 1} & kept]:
        at = min(near, key=rank)
        leads = at < min(kept) and counts[at] >= rivals > 1 and not completes(at)
        if leads and width(_joined(words, kept)) > length // 2:  # it says enough without
            untried.remove(at)
            continue
        first = last = at
        if not completes(at):  # a cut falls at a separator unless it has to fall elsewhere
            while glued(first - 1) and counts[first - 1] <= counts[at]:
                first -= 1
            while glued(last) and counts[last + 1] <= counts[at]:
                last += 1
        more = set(range(first, last + 1))
        untried -= more
        if width(_joined(words, kept | more)) <= length:
            kept |= more
    return _joined(words, kept)


def _telling(holders: list[int]) -> set[int]:
    """The places of a few words that no other name has together, chosen greedily."""
    kept: set[int] = set()
    alike = -1
    while True:
        at = min(reversed(range(len(holders))), key=lambda at: (alike & holders[at]).bit_count())
        if alike & holders[at] == alike:
            return kept
        kept.add(at)
        alike &= holders[at]


def _joined(words: list[_Word], kept: set[int]) -> str:
    parts = ["" if 0 in kept else "…"]
    for at in sorted(kept):
        goes_on = at + 1 in kept or at + 1 == len(words)
        parts += [words[at].text, words[at].separator if goes_on else "…"]
    return "".join(parts).replace("……", "…")


def _abbreviated(words: list[_Word], kept: set[int], length: int) -> str:
    """The `kept` words with their letters cut to the most that fit, and their numbers whole."""
    for letters in range(8, 0, -1):
        tail = re.compile(rf"(?<=^\D{{{letters}}})\D{{2,}}")
        text = _joined([word._replace(text=tail.sub("…", word.text)) for word in words], kept)
        if width(text) <= length:
            break
    return _ending(text, length)


def _ending(text: str, length: int) -> str:
    """As much of the end as fits."""
    if width(text) <= length:
        return text
    text = text[len(text) - max(length, 0) :]
    while text and width(text) >= length:
        text = text[1:]
    return "…" * (length > 0) + text.lstrip("…")


def _numbered(labels: dict[Name, str], length: int) -> dict[Name, str]:
    uses, numbers = Counter(labels.values()), Counter[str]()
    taken = set(uses)
    for name, text in labels.items():
        while uses[text] > 1 and labels[name] in taken:
            numbers[text] += 1
            number = f"#{numbers[text]}"
            labels[name] = _ending(text, length - len(number)) + number
        taken.add(labels[name])
    return labels
