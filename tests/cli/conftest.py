import json
from typing import NamedTuple

import pytest

from sepset.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def is_refusal(self, *words):
        short = self.status == 2 and not self.out and len(self.err) < 1000
        return short and all(word.lower() in self.err.lower() for word in words)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: Outcome(main([str(word) for word in words]), *capsys.readouterr())
