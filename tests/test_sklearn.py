import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from whygrad import InputError, fit
from whygrad.layers import Dense
from whygrad.sklearn import MLPClassifier, MLPRegressor
from whygrad.tasks.tables.settings import TableSettings

X, Y = load_iris(return_X_y=True)


def softsign(z):
    return z / (1 + abs(z)), lambda dy: dy / (1 + abs(z)) ** 2


class Straight:
    def __init__(self, parameters, inputs, outputs):
        self.dense = Dense(parameters, "only", inputs, outputs)

    def __call__(self, x, run):
        return self.dense(x, run)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_own_checks_pass(kind):
    check_estimator(kind(hidden=8, epochs=40))


def test_the_parameters_are_fits_settings():
    settings = TableSettings().model_dump(
        exclude={"target", "holdout", "encoding", "sheet", "header", "decimal"}
    )
    assert MLPClassifier().get_params() == settings | {"ops": None, "device": "cpu", "threads": 1}
    given = {"hidden": (5, 4), "lr": 0.02, "epochs": 7, "seed": 3}
    expected = fit((X, Y), holdout=0, **given).probabilities(X)
    assert MLPClassifier(**given).fit(X, Y).predict_proba(X).tolist() == expected


def test_a_pipeline_is_cross_validated():
    assert cross_val_score(make_pipeline(StandardScaler(), MLPClassifier()), X, Y, cv=3).mean() > 0.93


def test_a_search_in_several_processes_picks_the_network_that_is_trained():
    grid = {"epochs": [0, 30], "activation": ["tanh", lambda z: (np.sin(z), lambda dy: dy * np.cos(z))]}
    search = GridSearchCV(
        MLPClassifier(np.int64(8), device="reference"), grid, cv=2, n_jobs=2, error_score="raise"
    )
    assert search.fit(X, Y).best_params_["epochs"] == 30
    assert search.best_score_ > 0.85


@pytest.mark.parametrize("own", [{"activation": softsign}, {"model_class": Straight}])
def test_your_own_code_is_cloned_and_pickled(own):
    model = clone(MLPClassifier(epochs=40, **own)).fit(X, Y)
    assert model.model_.needs == [thing.__name__ for thing in own.values()]
    assert pickle.loads(pickle.dumps(model)).predict_proba(X).tolist() == model.predict_proba(X).tolist()


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    "labels", [["A", "a", "a."], ["", "NA", "none"], ["01", "1"], [False, True], [2.0, 7.0], range(0, 75, 3)]
)
def test_any_labels_come_back_as_given_from_one_row_each(labels):
    labels, rows = np.array(labels), np.eye(len(labels))
    model = MLPClassifier().fit(rows, labels)
    np.testing.assert_array_equal(model.predict(rows), labels, strict=True)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(rows).argmax(axis=1)], labels)


@pytest.mark.parametrize("values", [2, 3])
def test_a_regressor_takes_whole_numbers_for_amounts(values):
    y = np.arange(60) % values
    model = MLPRegressor().fit(np.zeros((60, 1)), y)
    assert model.predict([[0]]) == pytest.approx(y.mean(), abs=0.1)


def test_every_row_and_every_column_is_used():
    frame = pd.DataFrame({"id": range(60), "nothing": 0})
    model = MLPRegressor().fit(frame, 3 * frame["id"])
    assert model.score(frame, 3 * frame["id"]) > 0.99
    assert model.model_.result["holdout_rows"] == 0


def test_a_run_that_diverged_names_no_class():
    model = MLPClassifier(activation="linear", output_activation="linear", optimizer="sgd", lr=50).fit(X, Y)
    with pytest.raises(InputError, match="not finite"):
        model.predict(X)


def test_without_scikit_learn_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "whygrad.sklearn")
    with pytest.raises(ImportError, match=r"whygrad\[sklearn\]"):
        importlib.import_module("whygrad.sklearn")
