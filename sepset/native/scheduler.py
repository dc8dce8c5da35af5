"""The system's call by which a thread that is only waiting lets another have its core."""

import ctypes
import sys


class _GiveWay:
    """Like a bound entry, so that a kernel can `invoke` it."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            self._function = ctypes.windll.kernel32.SwitchToThread
        else:
            self._function = ctypes.CDLL(None).sched_yield
        self._pointers = (ctypes.c_void_p * 2)(ctypes.cast(self._function, ctypes.c_void_p), None)

    def __call__(self) -> int:
        return int(self._function())

    def address(self) -> int:
        return ctypes.addressof(self._pointers)


GIVE_WAY = _GiveWay()
