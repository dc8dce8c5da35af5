"""Numbers to and from text, exactly."""

import re
from collections.abc import Iterator

import numpy as np

from sepset.errors import ModelError
from sepset.model.parts import Array
from sepset.model.wording import quoted

_CHUNK = 2**20  # characters split at a time, since a list of words is many times the text's size
_SPACE = re.compile(r"\s")


class NotANumber(ModelError):
    """A word stands where a number should."""

    offset = 0


def parse_numbers(text: str, owner: str | None = None) -> Array:
    """Read numbers that are parted by white space, for the table of `owner`."""
    try:
        if "_" in text:  # float() would skip it
            raise ValueError
        if len(text) <= _CHUNK:
            return np.array(text.split(), dtype=np.float64)
        return np.concatenate([np.array(c.split(), dtype=np.float64) for c in _chunks(text)])
    except ValueError:
        word = next(word for word in re.finditer(r"\S+", text) if not is_number(word[0]))
    place = "" if owner is None else f" in the table of {quoted(owner)}"
    error = NotANumber(f"Expected a number{place}, but found {quoted(word[0])}.")
    error.offset = word.start()
    raise error


def parse_list(text: str, owner: str) -> Array:
    """Read numbers that may also be parted by commas and grouped in parentheses."""
    return parse_numbers(text.replace(",", " ").replace("(", " ").replace(")", " "), owner)


def is_number(word: str) -> bool:
    """Say whether a word is a number."""
    try:
        float(word)
    except ValueError:
        return False
    return "_" not in word


def whole_number(word: str, below: int) -> int | None:
    """Give the value of a word of digits, if it is below a bound."""
    if word.isascii() and word.isdigit() and len(word) < 19 and int(word) < below:
        return int(word)
    return None


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while space := _SPACE.search(text, start + _CHUNK):
        yield text[start : space.end()]
        start = space.end()
    yield text[start:]


def format_rows(values: Array, width: int, separator: str = " ") -> Iterator[str]:
    """Write each row of a flat table in the fewest digits that read back the same."""
    rows = values.reshape(-1, width)
    step = max(1, 2**16 // width)
    for start in range(0, len(rows), step):
        for row in rows[start : start + step].tolist():
            yield separator.join(map(repr, row))
