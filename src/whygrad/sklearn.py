"""`whygrad.fit` as scikit-learn's estimators, for its pipelines, searches and cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from whygrad.backends.user_ops import OpsSource
from whygrad.data.tables.table import table_of
from whygrad.errors import InputError
from whygrad.tasks.tables.fit import fit

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'whygrad.sklearn needs scikit-learn 1.6 or later: pip install "whygrad[sklearn]"'
    ) from error

__all__ = ["MLPClassifier", "MLPRegressor"]
NUMBERS = {
    "dtype": np.float64,
    "ensure_all_finite": "allow-nan",
}  # A missing one becomes its column's median.


class _MLP(BaseEstimator):
    def __init__(
        self,
        hidden: int | Sequence[int] | None = None,
        activation: str | Callable[..., Any] | None = None,
        *,
        output_activation: str | Callable[..., Any] | None = None,
        loss: str | None = None,
        init: str | None = None,
        optimizer: str = "adam",
        lr: float | None = None,
        batch: int | None = None,
        epochs: int | None = None,
        shuffle: bool = True,
        scale: bool = True,
        seed: int = 0,
        model_class: str | type | None = None,
        ops: OpsSource = None,
        device: str = "cpu",
        threads: int = 1,
    ) -> None:
        self.hidden, self.activation, self.output_activation = hidden, activation, output_activation
        self.loss, self.init, self.optimizer, self.lr = loss, init, optimizer, lr
        self.batch, self.epochs, self.shuffle, self.scale, self.seed = batch, epochs, shuffle, scale, seed
        self.model_class, self.ops, self.device, self.threads = model_class, ops, device, threads

    def _fit(self, X: np.ndarray, y: np.ndarray, answers: Literal["classes", "amounts"]) -> Self:
        settings = self.get_params(deep=False)  # A search's grid may give NumPy's own numbers.
        settings |= {name: value.item() for name, value in settings.items() if isinstance(value, np.generic)}
        self.model_ = fit(replace(table_of(X, y), answers=answers), holdout=0, **settings)
        return self

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        return validate_data(self, X, reset=False, **NUMBERS)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class MLPClassifier(ClassifierMixin, _MLP):
    """Its parameters are the settings of `whygrad.fit`. Once fitted, `model_` is the `Predictor`."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, **NUMBERS)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class, and a classifier needs two or more to tell apart.")
        return self._fit(X, places, "classes")

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        if None in (places := self.model_.predict(rows)):
            raise InputError("The network's outputs are not finite, so it has no answer. Lower `lr`.")
        return self.classes_[places]

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return np.array(self.model_.probabilities(rows))


class MLPRegressor(RegressorMixin, _MLP):
    """Its parameters are the settings of `whygrad.fit`. Once fitted, `model_` is the `Predictor`."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **NUMBERS)
        return self._fit(X, y.astype(float), "amounts")

    def predict(self, X: Any) -> np.ndarray:
        rows = self._rows(X)
        return np.array(self.model_.predict(rows))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
