"""Pieces of error messages that show the user's own names."""

from collections.abc import Sequence

_LISTED = 8
_LONGEST = 80


def quoted(text: object) -> str:
    """Show text in quotes, cut short and with control characters escaped."""
    shown = repr(text)
    return shown if len(shown) <= _LONGEST else shown[:_LONGEST] + "..."


def listed(names: Sequence[object]) -> str:
    """Show the first few of `names`."""
    shown = ", ".join(map(quoted, names[:_LISTED]))
    return shown if len(names) <= _LISTED else f"{shown} and {len(names) - _LISTED:,} more"


def nearest(wrong: object, valid: Sequence[str]) -> str:
    """Give a sentence that offers the valid names nearest to a wrong one."""
    from difflib import get_close_matches

    by_folded: dict[str, list[str]] = {}
    for name in valid:
        by_folded.setdefault(name[:_LONGEST].casefold(), []).append(name)
    matches = get_close_matches(str(wrong)[:_LONGEST].casefold(), by_folded)
    if not matches:
        return f"Choose from {listed(valid)}."
    close = [name for folded in matches for name in by_folded[folded]]
    return f"Did you mean {' or '.join(map(quoted, close[:3]))}?"
