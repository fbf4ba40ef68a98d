"""The table of coefficients as text in cells, for the notebook, the report and the exports."""

import math

from leastwise.errors import printable
from leastwise.model.result import Result
from leastwise.present.summary import shown_rows
from leastwise.present.text_table import number, p_value


def coefficient_cells(result: Result) -> tuple[dict[str, list[str]], list[str]]:
    """The columns by heading, and a line for each group of coefficients that is folded away."""
    (rows, folded), names = shown_rows(result), result.solution.layout.names
    cells = {
        "term": [printable(names[row]) for row in rows],
        "estimate": ["aliased" if math.isnan(x) else number(x, 6) for x in result.coef[rows].tolist()],
    }
    if result.solution.geometry is not None:
        numbers = {name: values[rows].tolist() for name, values in result.columns().items()}
        cells |= {
            "stderr": list(map(number, numbers["stderr"])),
            "t": [f"{t:.2f}" if abs(t) < 1e4 else number(t, 3) for t in numbers["t"]],
            "p": list(map(p_value, numbers["p"])),
            "2.5%": list(map(number, numbers["lower"])),
            "97.5%": list(map(number, numbers["upper"])),
        }
    return cells, folded
