"""The features of the grid. Nothing heavy is imported here, since the peers' scripts are timed whole."""

from dataclasses import dataclass

NUMBERS = ("x1", "x2", "x3", "x4", "x5", "x6")
STRENGTH = 0.05


@dataclass(frozen=True)
class Feature:
    """The answer to a fit is the coefficient of x1, with its standard error where there is one."""

    peers: tuple[str, ...]  # by their speed on 100,000 rows
    task: str = "fit"
    numbers: tuple[str, ...] = NUMBERS
    terms: str | None = None  # where the right side is more than the sum of `numbers`
    labels: tuple[str, ...] = ()  # that the terms use
    weights: str | None = None
    se: str = "classical"
    cluster: str | None = None
    by: str | None = None
    leaders: int = 1  # how many of the peers also run at the largest size
    tolerance: float = 1e-6

    @property
    def formula(self) -> str:
        return f"y ~ {self.terms or ' + '.join(self.numbers)}"

    @property
    def columns(self) -> list[str]:
        """All that a peer needs to read."""
        return ["y", *self.numbers, *self.labels, *filter(None, (self.weights, self.cluster, self.by))]

    @property
    def applies_model(self) -> bool:
        """Whether the fit is made beforehand, and not timed."""
        return self.task in ("predict", "intervals")


_INFERENCE = ("polars-ds", "statsmodels", "pyfixest", "R")
_FORMULAS = ("pyfixest", "statsmodels", "R")

FEATURES = {
    "plain": Feature(_INFERENCE),
    "weighted": Feature(("statsmodels", "pyfixest", "R"), weights="w"),  # polars-ds's fail on Polars 2
    "interactions": Feature(_FORMULAS, numbers=("x1", "x2"), terms="x1 + x2 * a + a * b", labels=("a", "b")),
    "splines": Feature(_FORMULAS, numbers=("x1", "x2"), terms="x1 + bs(x2, df=7)"),
    "ill-conditioned": Feature(_INFERENCE, numbers=(*NUMBERS, "near"), leaders=2),
    "collinear": Feature(_INFERENCE, numbers=(*NUMBERS, "total"), leaders=2),
    "robust": Feature(("polars-ds", "statsmodels", "pyfixest"), se="HC1"),
    "clustered": Feature(("statsmodels", "pyfixest"), cluster="firm"),
    "lasso": Feature(("polars-ds", "scikit-learn"), "lasso", leaders=2, tolerance=1e-3),
    "descent": Feature(("scikit-learn",), "descent", tolerance=0.1),
    "groups": Feature(("polars-ds",), "groups", by="store"),
    "predict": Feature(("scikit-learn", "statsmodels"), "predict", leaders=2),
    "intervals": Feature(("statsmodels",), "intervals"),
    "fit and diagnose": Feature(("statsmodels",), "diagnose"),
    "fit, save and load": Feature(("statsmodels",), "save"),
}
