"""The summary of many groups, as text."""

from typing import Any

import numpy as np

from leastwise.errors import printable
from leastwise.model.groups import GroupResults
from leastwise.present.summary import reading_line
from leastwise.present.text_table import text_table, wrapped


def groups_summary(groups: GroupResults, most: int | None = None) -> str:
    """Lists the first `most` groups."""
    count = len(groups.n_rows)
    shown = slice(0, count if most is None else min(most, count))
    keys = zip(*(groups.index.values(name, shown) for name in groups.by), strict=True)
    labels = [printable(", ".join(map(str, key))) for key in keys]
    census, reasons = groups.census, groups.reasons
    lines = [f"Groups: {count:,}. Rows: {census.rows:,} used, {census.dropped:,} dropped"]
    if shown.stop < count:
        lines.insert(0, f"... and {count - shown.stop:,} more groups; table() lists them.")
    if not groups.design.intercept:
        lines.append("R² is uncentred, with no intercept")
    if read := reading_line(groups.provenance):
        lines.append(read)
    notes = [f"- {labels[group]}: {reason}" for group, reason in reasons.items() if group < shown.stop]
    if len(notes) < len(reasons):
        notes.append(
            f"- {len(reasons) - len(notes):,} of the other groups have a NaN; statistics() says why."
        )
    title = printable(f"{' '.join(groups.formula.split())}, by {', '.join(groups.by)}")
    parts = [[title], lines, notes]
    texts = ["\n".join(wrapped(line, "  ") for line in part) for part in parts if part]
    return "\n\n".join([texts[0], _table(groups, shown, labels), *texts[1:]])


def _table(groups: GroupResults, shown: slice, labels: list[str]) -> str:
    group, term = np.nonzero(groups.estimates.used.T[shown])
    first, names = np.diff(group, prepend=-1) > 0, groups.names
    estimate, stderr = groups.coef[group, term], groups.stderr[group, term]

    def once(values: Any) -> list[Any]:
        return np.where(first, np.array(values, object)[group], "").tolist()  # type: ignore[no-any-return]

    columns = {"term": [names[at] for at in term], "estimate": estimate.tolist(), "stderr": stderr.tolist()}
    numbers = {
        "p": groups.p_values(group, term).tolist(),
        "rows": once(groups.n_rows[shown].tolist()),
        "R²": once(groups.r2[shown].tolist()),
    }
    table = text_table({"group": once(labels), **columns, **numbers}, digits=5)
    return "\n".join(line.rstrip() for line in table.split("\n"))
