"""Tables in CSV files: read as spreadsheets save them, and written so that no cell is a formula."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_cell(value: Any) -> str:
    """Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    if not isinstance(value, str):
        return str(value)
    if _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        value = "'" + value
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value


def csv_rows(header: Sequence[str], columns: Sequence[Sequence[Any]]) -> Iterator[str]:
    yield ",".join(map(csv_cell, header)) + "\n"
    for row in zip(*columns):
        yield ",".join(map(csv_cell, row)) + "\n"
