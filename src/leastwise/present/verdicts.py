"""The report's checks: what each found, in words, and what to do about it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from leastwise.model.concerns import driving_distance, near_duplicates, variance_is_unequal
from leastwise.model.patterns import (
    FAR,
    NORMAL_FAR_SHARE,
    Patterns,
    driving_rows,
    has_influence,
    largest,
    neighbours_agree,
    patterns,
)
from leastwise.model.response import transform_of
from leastwise.model.result import Result
from leastwise.model.sample import Sample
from leastwise.present.amounts import amount, percent
from leastwise.present.wording import names


@dataclass(frozen=True)
class Verdict:
    topic: str
    finding: str
    advice: str = ""  # none if all is well
    plot: str = ""
    caption: str = ""  # how to read the plot


def verdicts(result: Result, sample: Sample | None, tests: dict[str, Any] | None) -> list[Verdict]:
    said = []
    if sample is not None and (found := patterns(result, sample)):
        may_log = transform_of(result.solution) is None and bool((sample.actual > 0).all())
        said += [_shape(found, may_log), _spread(result, found, may_log), _tails(found, may_log)]
        if has_influence(result, sample) and np.isfinite(driving_distance(result)):
            said.append(_influence(result, sample))
    if tests is not None and not result.n_clusters:
        said += _independence(result, tests["statistic"][tests["test"].index("Durbin-Watson")])
    if inflated := near_duplicates(result):
        finding = Markup("Other inputs nearly duplicate {} (variance inflation up to {}).")
        advice = "Their separate effects are poorly known, though predictions hold. Keep one of each kind."
        finding = finding.format(names(list(inflated)), amount(max(inflated.values())))
        said.append(Verdict("Distinct inputs", finding, advice))
    return said


def _shape(found: Patterns, may_log: bool) -> Verdict:
    finding, advice = "The errors show no curve that matters.", ""
    if found.bend.matters:
        finding = (
            f"The errors follow a curve, which accounts for {percent(found.bend.size, 2)} of their variance."
        )
        advice = "Let the strongest inputs bend, as in ns(x, 3), or add interactions"
        advice += "; or fit the logarithm of the target." if may_log else "."
    return Verdict("Right shape", finding, advice, "residuals", "The line should stay near zero.")


def _spread(result: Result, found: Patterns, may_log: bool) -> Verdict:
    ratio, advice = found.spread.size, ""
    finding = "The errors are of much the same size for low and high predictions."
    if found.spread.matters or variance_is_unequal(result):
        ends = ("highest", "lowest")[:: 1 if ratio > 1 else -1]
        finding = "The size of the errors changes with the prediction."
        if found.spread.matters and 0 < ratio < np.inf:
            times = amount(max(ratio, 1 / ratio), 2)
            finding = (
                f"Errors are {times} times as large for the {ends[0]} third of predictions "
                f"as for the {ends[1]}."
            )
        if result.solution.geometry is None:
            advice = "The typical error does not hold for every row."
        elif result.treatment.robust:
            advice = "The robust intervals of the effects allow for this; prediction intervals do not."
        else:
            advice = 'The intervals may mislead. Refit with robust errors, se="HC3".'
        advice += (
            " Fitting the logarithm of the target often evens them out." if may_log and ratio > 1 else ""
        )
    return Verdict("Even spread", finding, advice, "scale_location", "The line should be level.")


def _tails(found: Patterns, may_log: bool) -> Verdict:
    finding, advice = "The errors have neither a strong skew nor heavy tails.", ""
    if found.tails.matters:
        fault, share = "skewed" if abs(found.skewness) > 1 else "heavy-tailed", percent(found.tails.size, 2)
        finding = (
            f"The errors are {fault}: {share} of rows are over {FAR:g} standard deviations out, where a bell "
            f"curve has {percent(NORMAL_FAR_SHARE, 2)}."
        )
        advice = "Look for mistakes in the rows with the largest errors, and expect some very large misses."
        advice += " Try fitting the logarithm of the target." if may_log and found.skewness > 1 else ""
    return Verdict("Bell-shaped errors", finding, advice, "qq", "The points should follow the line.")


def _influence(result: Result, sample: Sample) -> Verdict:
    distances, advice = sample["cooks_distance"], ""
    worst = "".join(
        f" The largest Cook's distance is {amount(distances[at], 2)}." for at in largest(distances, 1)
    )
    finding = f"No single row decides the fit.{worst}"
    if len(rows := driving_rows(result, sample)):
        *others, last = map(str, sample["row"][rows].tolist())
        subject = f"Rows {', '.join(others)} and {last} sway" if others else f"Row {last} sways"
        finding = f"{subject} the fit.{worst}"
        advice = "Check the data there, and see whether the conclusions hold without that."
    return Verdict(
        "No row dominates", finding, advice, "leverage", "Rows far right and far from zero pull hardest."
    )


def _independence(result: Result, statistic: float) -> list[Verdict]:
    if not neighbours_agree(result, statistic):
        return []
    finding = f"Neighbouring rows have related errors (Durbin-Watson {amount(statistic)}, where 2 is none)."
    advice = (
        "If the rows come in groups or in order of time, the intervals may be too narrow: add the group or "
        "the time as an input, or cluster the errors. If the table is only sorted by the target, ignore this."
    )
    return [Verdict("Independent rows", finding, advice)]
