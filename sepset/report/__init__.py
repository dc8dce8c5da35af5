"""Pages and pictures for people: the report on one model, and what notebooks display."""

from sepset.report.page import write_report

__all__ = ["write_report"]
