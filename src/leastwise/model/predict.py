"""Predictions for a batch: fitted values, intervals, and flags for rows that the model knows little about."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.design.block import Block, Reading
from leastwise.design.formula_design import MISSING, FormulaDesign
from leastwise.errors import LeastwiseError, check_choice, printable, quoted, suggestion
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Name, unwrapped
from leastwise.model.distributions import t_critical
from leastwise.model.response import Transform, transform_of
from leastwise.model.result import Result
from leastwise.model.rows import Rows
from leastwise.solvers.aliasing import equations
from leastwise.sources.batch import Batch, Labels, Request

_FEATURES = Reading(targets=False)
_TRUSTING = Reading(targets=False, trusting=True)


@dataclass(frozen=True)
class Predictor:
    """Every array that it returns has one value for each row of the batch, NaN where there is none."""

    result: Result
    unseen: str = "error"
    scale: str = "formula"
    interval: str | None = None
    level: float = 0.95
    weights: str | None = None  # the column that holds each new row's precision

    def __post_init__(self) -> None:
        check_choice("unseen", self.unseen, ("error", "missing", "average"))
        check_choice("scale", self.scale, ("formula", "response"))
        if self.interval is not None:
            check_choice("kind", self.interval, ("prediction", "confidence"))
            self.result.geometry("intervals")

    def request(self) -> Request:
        request = self.result.solution.layout.design.request(_FEATURES)
        return {**request, self.weights: "number"} if self.weights else request

    def rows(self, batch: Batch) -> Rows:
        design = self.result.solution.layout.design
        # NaN and infinity show in the product, which saves a search. An error may lie in a row with a gap.
        with np.errstate(all="ignore"), suppress(LeastwiseError):
            rows = self.rows_of(design.block(batch, _TRUSTING))
            if np.isfinite(rows.centred_fit.sum()):
                return rows
        return self.rows_of(design.block(batch, _FEATURES))

    def rows_of(self, block: Block) -> Rows:
        """With the policy on unseen levels applied."""
        rows = self.result.products.on(block)
        if self.unseen == "average" or not rows.codes:
            return rows
        unknown = [self._unknown(rows, factor) for factor in range(len(rows.codes))]
        found = [marks for marks in unknown if marks is not None]
        return self.result.products.on(block.take(~np.logical_or.reduce(found))) if found else rows

    def fit(self, rows: Rows) -> Floats:
        return rows.block.spread(self._on_scale(rows.fitted, mean=True))

    def bounds(self, rows: Rows) -> tuple[Floats, Floats]:
        result, variance = self.result, self._variance(rows)
        if self.interval == "prediction":
            with np.errstate(divide="ignore"):
                variance = variance + result.working_sigma**2 / self._precision(rows.block)
        with np.errstate(invalid="ignore"):
            margin = t_critical(self.level, result.df_tests) * np.sqrt(variance) * result.unit
        fitted, mean = rows.fitted, self.interval == "confidence"
        return rows.block.spread(self._on_scale(fitted - margin, mean)), rows.block.spread(
            self._on_scale(fitted + margin, mean)
        )

    def broken(self, rows: Rows) -> Labels | None:
        """The dependency that each row breaks; None if the fit has none, or no row does."""
        geometry = self.result.solution.geometry
        if (
            geometry is None
            or geometry.dependencies is None
            or (codes := rows.breaks_dependency()).max(initial=-1) < 0
        ):
            return None
        return Labels(rows.block.spread(codes, -1), self._equations)

    def flags(self, rows: Rows) -> Labels:
        """For each row, the first reason to doubt its prediction, or else why it has none."""
        block, solution = rows.block, self.result.solution
        reasons: dict[str, Mask] = {}
        if (broken := self.broken(rows)) is not None:
            reasons |= {
                f"breaks {broken.levels[k]}": broken.codes == k for k in np.unique(broken.codes) if k >= 0
            }
        for factor, levels, codes in zip(
            solution.layout.design.factors, solution.layout.levels, rows.codes, strict=True
        ):
            reasons[f"unseen level of {factor.label}"] = block.spread(codes == len(levels.names), False)
        for name, (least, most) in solution.census.ranges.items():
            values = block.batch.columns[name].values
            reasons[f"{name} is outside the training range"] = (values < np.float64(least)) | (
                values > np.float64(most)
            )
        codes = np.full(block.batch.rows, -1)
        for code, marks in reversed(list(enumerate(reasons.values()))):
            codes[marks] = code
        codes[~block.spread(np.ones(block.rows, bool), False)] = len(reasons)
        absent = "a value is missing" + (", or a level is unseen" if self.unseen == "missing" else "")
        return Labels(codes, [*map(printable, reasons), absent])

    @cached_property
    def _equations(self) -> list[str]:
        geometry = self.result.geometry("flags")
        assert geometry.dependencies is not None
        return equations(self.result.solution.layout, geometry.dependencies)

    @cached_property
    def _transform(self) -> Transform | None:
        solution = self.result.solution
        transform, design = transform_of(solution), solution.layout.design
        plain = not isinstance(design, FormulaDesign) or isinstance(
            unwrapped(parse_expression(design.responses[solution.target])), Name
        )
        if transform is None and not plain:
            raise LeastwiseError(
                'scale="response" undoes a logarithm or a square root, but the left side is '
                f"{quoted(self.result.target)}."
            )
        return transform

    def _on_scale(self, values: Floats, mean: bool) -> Floats:
        if self.scale == "formula" or self._transform is None:
            return values
        if not mean:
            return self._transform.undo(values)
        if self.result.checks is None:
            raise LeastwiseError(
                'scale="response" needs the training residuals, which this fit never saw. Use fit().'
            )
        return self._transform.mean(values, self.result.checks.smearing)

    def _variance(self, rows: Rows) -> Floats:
        meat, base = self.result.meat, rows.base
        if meat is None:
            return self.result.working_sigma**2 * rows.unit_leverage()
        known = None if base is None else np.minimum(base, len(meat.level) - 1)
        variance = np.concatenate(
            [meat.variance(u, None if known is None else known[at]) for at, u in rows.whitened()]
        )
        return variance if base is None else np.where(base == known, variance, np.nan)

    def _precision(self, block: Block) -> Any:
        if self.weights is None:
            return 1.0
        column = block.batch.columns[self.weights]
        weights = (column if isinstance(column, np.ndarray) else column.values)[block.positions]
        if (weights < 0).any():
            raise LeastwiseError(f"{block.locate(int((weights < 0).argmax()))}: the weight is negative.")
        return weights.astype(np.float64)

    def _unknown(self, rows: Rows, factor: int) -> Mask | None:
        layout, labels = self.result.solution.layout, rows.block.factors[factor]
        levels = layout.levels[factor].names
        unknown: Mask = rows.codes[factor] == len(levels)
        if not unknown.any():
            return None
        if (
            isinstance(layout.design, FormulaDesign)
            and layout.design.fills is not None
            and MISSING in labels.levels
        ):
            # A gap that training never had is averaged.
            unknown &= labels.codes != labels.levels.index(MISSING)
        if self.unseen == "error" and unknown.any():
            row = int(unknown.argmax())
            level = labels.levels[labels.codes[row]]
            raise LeastwiseError(
                f"{rows.block.locate(row)}, {quoted(layout.design.factors[factor].label)}: the model has not "
                f"seen the level {quoted(level)}. {suggestion(level, levels[:2000])} Or choose "
                'unseen="missing" or "average" (--unseen).'
            )
        return unknown
