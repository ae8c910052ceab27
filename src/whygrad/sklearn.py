"""This module wraps `whygrad.fit` as two scikit-learn estimators, for pipelines, searches and cross-validation.

scikit-learn is optional, and nothing else in whygrad imports this module.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from whygrad.backends.user_ops import OpsSource
from whygrad.data.tables.table import table_from_arrays
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.tasks.tables.fit import fit

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        Message('whygrad.sklearn needs scikit-learn 1.6 or later: pip install "whygrad[sklearn]"')
    ) from error

__all__ = ["MLPClassifier", "MLPRegressor"]

# How scikit-learn is to validate X. NaN is allowed, because `fit` imputes the column's median for it.
INPUT_CHECKS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _MLPEstimator(BaseEstimator):
    """This holds what the two estimators share. scikit-learn reads their parameters from the signature of `__init__`.

    Each is passed on to `whygrad.fit`, where None asks for a default that suits the data. `scale` standardises the
    columns, and `ops` supplies any operations that the user wrote.
    """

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
        self.hidden = hidden
        self.activation = activation
        self.output_activation = output_activation
        self.loss = loss
        self.init = init
        self.optimizer = optimizer
        self.lr = lr
        self.batch = batch
        self.epochs = epochs
        self.shuffle = shuffle
        self.scale = scale
        self.seed = seed
        self.model_class = model_class
        self.ops = ops
        self.device = device
        self.threads = threads

    def _fit(self, X: np.ndarray, y: np.ndarray, answers: Literal["classes", "amounts"]) -> Self:
        """Fit to all the rows, with no holdout.

        `answers` is "classes" for classification and "amounts" for regression, so that `fit` need not guess from `y`.
        """
        settings = self.get_params(deep=False)
        for name, value in settings.items():
            if isinstance(value, np.generic):  # A search's grid may give NumPy's own scalars.
                settings[name] = value.item()
        table = replace(table_from_arrays(X, y), answers=answers)
        self.model_ = fit(table, holdout=0, **settings)
        return self

    def _validate_rows(self, X: ArrayLike) -> np.ndarray:
        """Check that the estimator is fitted and that X has the columns it was fitted to. Return X as an array."""
        check_is_fitted(self, "model_")
        return validate_data(self, X, reset=False, **INPUT_CHECKS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class MLPClassifier(ClassifierMixin, _MLPEstimator):
    """This classifier's parameters are the settings of `whygrad.fit`. Once fitted, `model_` is the `Predictor`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows X and their classes y. The predictor knows each class by its index in `classes_`."""
        rows, labels = validate_data(self, X, y, **INPUT_CHECKS)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(Message("y holds one class, and a classifier needs two or more to tell apart."))
        return self._fit(rows, class_indices, answers="classes")

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class for each row."""
        rows = self._validate_rows(X)
        class_indices = self.model_.predict(rows)
        if None in class_indices:  # The predictor gives None for a row whose outputs are not finite.
            raise InputError(
                Message("The network's outputs are not finite, so it has no answer. Lower `lr`.")
            )
        return self.classes_[class_indices]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probabilities, in the order of `classes_`."""
        rows = self._validate_rows(X)
        return np.array(self.model_.probabilities(rows))


class MLPRegressor(RegressorMixin, _MLPEstimator):
    """This regressor's parameters are the settings of `whygrad.fit`. Once fitted, `model_` is the `Predictor`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows X and their targets y, which may have several columns."""
        rows, targets = validate_data(self, X, y, multi_output=True, y_numeric=True, **INPUT_CHECKS)
        return self._fit(rows, targets.astype(float), answers="amounts")

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the predicted targets for each row."""
        rows = self._validate_rows(X)
        return np.array(self.model_.predict(rows))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
