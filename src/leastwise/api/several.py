"""The result of fitting several targets in one pass."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.api.model import Model
from leastwise.api.new_data import reusable
from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError, quoted, suggestion
from leastwise.model import saved

if TYPE_CHECKING:
    import polars as pl

SEVERAL_FORMAT = "leastwise models"
_STACKED = ("coef", "stderr", "cov", "sigma", "r2", "adj_r2", "f", "aic", "bic", "cost", "rss", "digits")
_SHARED = ("names", "n_rows", "n_dropped", "df_resid", "aliased", "solver", "formula", "missing")


@dataclass(frozen=True, repr=False)
class Models:
    """A `Model` for each target, by position or name. Their statistics are stacked, with the target last."""

    models: tuple[Model, ...]

    @property
    def targets(self) -> list[str]:
        return [model.target for model in self.models]

    @property
    def converged(self) -> bool:
        return all(model.converged for model in self.models)

    def __getattr__(self, name: str) -> Any:
        if name in _STACKED:
            return np.stack([getattr(model, name) for model in self.models], axis=-1)
        if name in _SHARED:
            return getattr(self.models[0], name)
        raise AttributeError(
            f"{name} is not shared by several targets. Take one model first, as in models[0]."
        )

    def __len__(self) -> int:
        return len(self.models)

    def __iter__(self) -> Iterator[Model]:
        return iter(self.models)

    def __getitem__(self, target: int | str) -> Model:
        if isinstance(target, str) and target not in self.targets:
            raise LeastwiseError(f"There is no target {quoted(target)}. {suggestion(target, self.targets)}")
        return self.models[self.targets.index(target) if isinstance(target, str) else target]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.models))

    def predict(self, data: Any, **options: str) -> Floats:
        """A column for each target."""
        data = reusable(data)
        return np.column_stack([model.predict(data, **options) for model in self.models])

    def table(self, level: float = 0.95) -> pl.DataFrame:
        import polars as pl

        return pl.concat(
            model.table(level).select(pl.lit(model.target).alias("target"), pl.all()) for model in self
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        saved.save(path, SEVERAL_FORMAT, self)
