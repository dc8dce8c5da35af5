"""How readers and writers say what is wrong, and where."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sepset.errors import ModelError, SepsetError


class FormatWarning(UserWarning):
    """Something in a model or file was changed or left out, because a format cannot hold it."""


class LineError(ModelError):
    """A fault at a known line of the file that is being read."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def note(message: str) -> None:
    """Tell the user of a change that does not stop the job."""
    warnings.warn(message, FormatWarning, stacklevel=2)


def unsupported(what: str) -> ModelError:
    """Word the refusal of something that is valid in its own format."""
    return ModelError(f"{what} is unsupported: sepset reads discrete, static models with tables.")


def line_at(text: str, offset: int) -> int:
    """Give the number of the line that holds an offset."""
    return text.count("\n", 0, offset) + 1


@contextmanager
def naming(path: Path, kind: type[SepsetError] = ModelError) -> Iterator[None]:
    """Put the file, and the line if it is known, before the message of any error."""
    try:
        yield
    except SepsetError as error:
        line = f", line {error.line}" if isinstance(error, LineError) else ""
        raise kind(f"{path}{line}: {error}") from None
