import datetime

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import leastwise as lw
from leastwise.design.learn import answer
from leastwise.design.quantiles import quantiles
from leastwise.sources import table
from leastwise.sources.resolve import require_table


@given(
    st.integers(0, 2**32), st.integers(1, 40_000), st.sampled_from([0, 1, 9]), st.booleans(), st.booleans()
)
def test_quantiles_of_a_stream_are_exact(seed, rows, decimals, ordered, long):
    x = np.random.default_rng(seed).normal(size=rows).round(decimals)
    x, shares = np.sort(x) if ordered else x, [0, 0.01, 1 / 3, 0.5, 0.999, 1]
    inquiry = quantiles(lambda batch: batch.columns["x"].values, shares, 10**9 if long else rows)
    wide = {str(k): x for k in range(600)} | {"x": x}  # a wide request is read in short batches
    found = answer({0: inquiry}, require_table(wide), dict.fromkeys(wide, "number"), "")[0]
    np.testing.assert_allclose(found, np.quantile(x, shares), rtol=1e-14, atol=1e-15)


def test_what_terms_learn_does_not_depend_on_the_batches(monkeypatch):
    x, z, y = np.sort(np.random.default_rng(0).normal(size=(3, 30_000)))
    data = {"x": x, "z": np.roll(z, 9000), "g": np.arange(30_000) ** 2 // 10**8, "y": np.sin(9 * y)}
    formula = "y ~ ns(scale(x), df=4) + poly(z, 3) + lump(g, min=2500)"
    whole = lw.fit(formula, data)
    monkeypatch.setattr(table, "BATCH_ROWS", 1)
    np.testing.assert_allclose(lw.fit(formula, data).coef, whole.coef, rtol=1e-9)


def test_rare_and_new_levels_are_lumped():
    model = lw.fit("y ~ lump(g, min=2)", {"g": list("aabbcd"), "y": [1, 1, 2, 2, 5, 7]})
    assert model.names[1:] == ["lump(g, min = 2)[b]", "lump(g, min = 2)[(other)]"]
    np.testing.assert_allclose(model.predict({"g": ["b", "c", "new"]}), [2, 6, 6])


def test_calendar_functions():
    days = [datetime.date(1968, 12, 25) + datetime.timedelta(37 * k) for k in range(40)]
    y = [
        day.year + 2 * day.month + 3 * day.isoweekday() + 4 * (day >= datetime.date(1970, 6, 1))
        for day in days
    ]
    model = lw.fit('y ~ year(d) + month(d) + weekday(d) + I(d >= "1970-06-01")', {"d": days, "y": y})
    assert model.coef.tolist() == [0, 1, 2, 3, 4]


def test_python_spellings_mean_the_same():
    data = {"x": np.arange(1.0, 13), "k": [3, 1, 2] * 4, "y": np.arange(12.0) ** 1.5}
    python = lw.fit("y ~ np.log(x) + I(x**2) + C(k, Treatment(reference=2)) + poly(x, 1, raw=True)", data)
    r = lw.fit('y ~ log(x) + I(x^2) + relevel(factor(k), ref="2") + x', data)
    np.testing.assert_allclose(python.coef, r.coef, rtol=1e-12)


def test_dates_as_levels_are_named_as_dates():
    days = [datetime.date(2024, month, 5) for month in (11, 2, 11, 2)]
    assert lw.fit("y ~ factor(d)", {"d": days, "y": [1, 2, 3, 5]}).names[1] == "factor(d)[2024-11-05]"
