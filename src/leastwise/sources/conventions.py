"""How a model's own table was written, so that new rows are read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Conventions:
    na: tuple[str, ...] = ()  # more spellings of missing
    date_format: str | None = None
    label_case: str | None = None
    # A column's decimal comma, or its order of day and month, for new cells that fit two readings.
    readings: Mapping[str, str] = field(default_factory=dict)

    def updated(self, newer: Conventions) -> Self:
        return replace(
            self,
            na=tuple(dict.fromkeys(self.na + newer.na)),
            date_format=newer.date_format or self.date_format,
            label_case=newer.label_case or self.label_case,
            readings={**self.readings, **newer.readings},
        )
