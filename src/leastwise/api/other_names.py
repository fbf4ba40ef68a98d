"""What to type for the names that statsmodels, scikit-learn and R give to parts of a fit."""

_OURS = {
    "coef, in the order of names, or table()": ("params", "coef_", "coefs", "coefficients"),
    "coef[0]": ("intercept", "intercept_"),
    "names": ("feature_names_in_",),
    "stderr": ("bse",),
    "table()": ("pvalues", "tvalues", "conf_int", "confint", "tidy"),
    "cov": ("cov_params", "vcov"),
    "r2": ("rsquared", "r_squared"),
    "adj_r2": ("rsquared_adj",),
    "f": ("fvalue",),
    "f_p": ("f_pvalue",),
    "n_rows": ("nobs",),
    "rss": ("ssr",),
    "log_likelihood": ("llf",),
    'test("a = b")': ("f_test", "t_test", "wald_test"),
    'diagnose(data)["residual"], since a model holds no rows': ("resid", "residuals"),
    "predict(data), since a model holds no rows": ("fitted", "fittedvalues", "fitted_values"),
    "diagnose(data)": ("get_influence",),
    "predict_interval(data)": ("get_prediction",),
    "it as it is: it is already fitted": ("fit",),
}


def advice_for(name: str) -> str:
    """A sentence to end an AttributeError with; empty for a name that none of them uses."""
    return next((f". Use {ours}." for ours, theirs in _OURS.items() if name in theirs), "")
