"""The machines that an executor keeps between runs."""

from sepset.algebra.machine import Machine
from sepset.hardware import ALWAYS_AVAILABLE

_MACHINE_BYTES = 1 << 16  # that one takes beside its arena


class WarmMachines(dict[int, Machine]):
    """By the id of `Tape.start`, which a tape keeps when its numbers change. The oldest first."""

    _held = 0  # bytes

    def add(self, machine: Machine) -> None:
        self._held += _bytes(machine)
        self[id(machine.tape.start)] = machine

    def drop(self, key: int) -> None:
        self._held -= _bytes(self.pop(key))

    def make_room(self, needed: int) -> None:
        """Idle machines are kept only while they are too small to matter."""
        while self and self._held + needed > 2 * ALWAYS_AVAILABLE:
            self.drop(next(iter(self)))


def _bytes(machine: Machine) -> int:
    return 8 * machine.tape.entries + _MACHINE_BYTES
