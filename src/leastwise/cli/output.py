"""What the shell prints for a model: the summary and any further tables, as text or as one JSON object."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from cyclopts import Parameter

from leastwise.api.model import Model
from leastwise.cli.inputs import Switch
from leastwise.model import terms
from leastwise.model.hypothesis import wald_test
from leastwise.present.text_table import text_table

_SCALARS = (
    *("formula", "n_rows", "n_dropped", "rank", "df_resid", "sigma", "rss", "cost", "r2", "adj_r2"),
    *("f", "wald_f", "f_p", "log_likelihood", "aic", "bic"),
    *("n_clusters", "aliased", "digits", "solver", "converged", "missing", "notes"),
)


@Parameter(name="*", group="Output")
@dataclass(frozen=True)
class OutputFlags:
    json: Switch = False
    """Print one JSON object in place of text."""
    format: Literal["text", "markdown", "latex"] = "text"
    """How to print the table of coefficients."""
    anova: Literal[1, 2] | None = None
    """Add an analysis of variance of type 1 or 2."""
    vif: Switch = False
    """Add variance inflation factors."""
    standardized: Switch = False
    """Add standardised coefficients."""
    test: Annotated[list[str], Parameter(allow_leading_hyphen=True)] = field(default_factory=list)
    """Add a test of a hypothesis such as "a = b, c = 0", or of a whole term."""


def print_model(model: Model, flags: OutputFlags) -> None:
    print(model_text(model, flags))


def model_text(model: Model, flags: OutputFlags) -> str:
    tables = _further_tables(model, flags)
    if flags.json:
        return _json_text(_content(model) | {name: records(table) for name, table in tables.items()})
    first = {"text": model.summary, "markdown": model.to_markdown, "latex": model.to_latex}[flags.format]()
    return "\n\n".join([first, *map(table_text, tables.values())])


def _further_tables(model: Model, flags: OutputFlags) -> dict[str, Mapping[str, Any]]:
    tables: dict[str, Mapping[str, Any]] = {}
    if flags.anova:
        tables["anova"] = terms.anova(model, flags.anova)
    if flags.vif:
        tables["vif"] = terms.vif(model)
    if flags.standardized:
        tables["standardized"] = terms.standardized(model)
    if tests := [wald_test(model, hypothesis) for hypothesis in flags.test]:
        tables["tests"] = {name: [test[name][0] for test in tests] for name in tests[0]}
    return tables


def _content(model: Model) -> dict[str, Any]:
    penalty, history, path = model.penalty, model.history, model.solution.path
    return {
        "coefficients": records({"term": model.names, **model.columns()}),
        **{name: getattr(model, name) for name in _SCALARS},
        "penalty": penalty and {"strength": penalty.strength, "l1_ratio": penalty.l1_ratio},
        "history": history and {"cost": history.cost},
        "path": path and records(path.columns()),
        "assumptions": model.provenance.remarks,
    }


def table_text(columns: Mapping[str, Any]) -> str:
    return text_table({name: _listed(values) for name, values in columns.items()})


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(_listed, columns.values()), strict=True)]


def print_json(content: Any) -> None:
    print(_json_text(content))


def _json_text(content: Any) -> str:
    """NaN and infinity, which JSON lacks, become null."""
    return json.dumps(_plain(content), allow_nan=False)


def _listed(values: Any) -> list[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in _listed(value)]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
