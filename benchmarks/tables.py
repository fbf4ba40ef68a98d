"""Outcomes as Markdown: a row for each job, or a cell for each."""

from collections.abc import Sequence

from benchmarks.job import Outcome, Rival

_HEADER = """| Job | Leastwise | Fastest peer | Ratio | Target | Other peers, and notes |
|---|--:|---|--:|--:|---|
"""
_INITIALS = {"polars-ds": "P", "statsmodels": "S", "pyfixest": "F", "scikit-learn": "K", "R": "R"}


def table(outcomes: Sequence[Outcome]) -> str:
    if not any(outcome.cell for outcome in outcomes):
        return _HEADER + "".join(map(row, outcomes))
    cells = {tuple(outcome.cell): _cell(outcome) for outcome in outcomes}
    titles, rows, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    return "\n".join(
        _line([title, *columns])
        + "|---|"
        + "--:|" * len(columns)
        + "\n"
        + "".join(_line([name, *(cells.get((title, name, each), "") for each in columns)]) for name in rows)
        for title in titles
    )


def row(outcome: Outcome) -> str:
    ratio, target = outcome.rivals[0].seconds / outcome.seconds, outcome.target
    verdict = "" if target is None else f"{target:.3g}×" + ("" if ratio >= target else " missed")
    first, *others = map(_rival, outcome.rivals)
    remarks = "; ".join([*others, *filter(None, [outcome.note])])
    return _line([outcome.name, _duration(outcome.seconds), first, _ratio(ratio), verdict, remarks])


def _cell(outcome: Outcome) -> str:
    """Against the fastest peer whose answer is right, if any is."""
    best = min(outcome.rivals, key=lambda rival: (rival.gap is not None, rival.seconds))
    ratio = best.seconds / outcome.seconds
    shown = _ratio(ratio) if ratio >= 1 else f"**{_ratio(ratio)}**"
    return f"{_duration(outcome.seconds)}, {shown} {_INITIALS[best.name]}{'' if best.gap is None else '†'}"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _rival(rival: Rival) -> str:
    return f"{rival.name} {_duration(rival.seconds)}" + (
        "" if rival.gap is None else f" (off by {rival.gap:.0e})"
    )


def _ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 1.1 else 1 if ratio < 20 else 0}f}×"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
