"""scikit-learn's linear regressors on Leastwise's solvers: changing the import is the whole migration.

Each is a subclass of the original, with the same arguments. Only fitting and predicting are replaced.
"""

from leastwise.errors import import_extra

import_extra("sklearn", "sklearn")

from leastwise.sklearn.descent import GradientDescentRegressor  # noqa: E402
from leastwise.sklearn.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV  # noqa: E402
from leastwise.sklearn.linear import LinearRegression, Ridge  # noqa: E402
from leastwise.sklearn.ridge_cv import RidgeCV  # noqa: E402

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GradientDescentRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
]
