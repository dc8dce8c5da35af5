"""Running a user's program, and watching the processes that it starts."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from tests.shared import ROOT


@contextmanager
def program(text, **options):
    prelude = "import sepset\nfrom tests.actors.models import *\n"
    command = [sys.executable, "-u", "-c", prelude + text]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def living(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive
