"""Make a synthetic table and random formulas, and record what R's lm gives. Needs R, sandwich and jsonlite.

Usage: python tests/r/make.py [COUNT [FOLDER]]
"""

import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

HERE = Path(__file__).parent
NUMBERS = [
    *(
        "a",
        "b",
        "c",
        "a",
        "b",
        "log(c)",
        "sqrt(c)",
        "I(a^2)",
        "I(a * b)",
        "I(b - a / 2)",
        "abs(a)",
        "sin(b)",
        "cos(a)",
    ),
    *(
        "log10(c)",
        "log2(c)",
        "log1p(c)",
        "exp(a)",
        "scale(b)",
        "center(c)",
        "poly(a, 2)",
        "poly(b, 2, raw = TRUE)",
    ),
    *(
        "ns(b, df = 3)",
        "ns(c, 2)",
        "bs(a, df = 4)",
        "bs(c, knots = c(2), degree = 1)",
        "ns(a, knots = c(-0.5, 0, 0.5))",
    ),
    *(
        "gappy",
        "pmax(a, 0)",
        "ns(a, df = 3, Boundary.knots = c(-1, 1))",
        "bs(b, degree = 2, intercept = TRUE)",
    ),
]
FACTORS = [
    "f",
    "g",
    "h",
    "f",
    "g",
    "factor(k)",
    'relevel(factor(f), ref = "y")',
    "I(a > 0)",
    '(g == "q")',
    "I(a > 0 & c < 3)",
]


def table(rng):
    rows = range(150)
    data = {
        name: [round(rng.gauss(mean, 1), 3) for _ in rows] for name, mean in (("a", 0), ("b", 5), ("y", 10))
    }
    data |= {name: [round(rng.uniform(0.5, 4), 3) for _ in rows] for name in ("c", "w")}
    data |= {
        name: rng.choices(levels, k=len(rows))
        for name, levels in (("f", "xyz"), ("g", "pq"), ("k", [2, 10, 30]))
    }
    data["h"] = [
        rng.choice(["B", "a", None if row % 9 == 8 else "a"]) if data["f"][row] != "z" else "c"
        for row in rows
    ]
    data["gappy"] = [None if row % 13 == 12 else round(rng.random(), 3) for row in rows]
    return pl.DataFrame(data | {"firm": [row % 17 for row in rows], "year": [row // 10 for row in rows]})


def terms(rng, size):
    if size == 1:
        return rng.choice(rng.choice([NUMBERS, FACTORS]))
    split = rng.randint(1, size - 1)
    operator = rng.choice([" + ", " + ", " + ", " * ", ":", "/", " %in% ", " - "])
    left, right = terms(rng, split), terms(rng, size - split)
    # Two differences are deliberate: R drops rows for gaps in a term that is taken out, and lets (x + x)^2
    # pass.
    if left == right or (operator == " - " and re.search(r"\b(h|gappy)\b", right)):
        return left
    return rng.choice(["{}", "{}", "({})", "({})^2" if operator == " + " else "{}"]).format(
        left + operator + right
    )


def case(rng):
    extra = rng.choice(["", "", "", " - 1", " + 0", " + offset(c)"])
    options = rng.choice(
        [{}, {}, {}, {"se": "HC1"}, {"se": "HC3"}, {"cluster": ["firm"]}, {"cluster": ["firm", "year"]}]
    )
    formula = f"{rng.choice(['y', 'log(y)'])} ~ {terms(rng, rng.randint(1, 4))}{extra}"
    return {"formula": formula, **options, **rng.choice([{}, {}, {"weights": "w"}])}


def main(count=120, folder=HERE):
    rng = random.Random(0)
    table(rng).write_csv(Path(folder, "synthetic.csv"))
    with tempfile.NamedTemporaryFile("w", suffix=".json") as cases:
        json.dump([case(rng) for _ in range(int(count))], cases)
        cases.flush()
        files = Path(folder, "synthetic.csv"), cases.name, Path(folder, "answers.json")
        subprocess.run(["Rscript", HERE / "answers.R", *files], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
