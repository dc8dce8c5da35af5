"""The hook by which notebooks show networks, plans and results as pictures and tables."""

from importlib import import_module


class Displayed:
    __slots__ = ()

    def _repr_html_(self) -> str | None:
        # By name, because the drawing libraries stand above everything that inherits this.
        return import_module("sepset.report.notebook").html_of(self)
