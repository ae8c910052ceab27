"""Tables from Python: DataFrames, (inputs, targets) and lists of pairs; and the classes that come back."""

import hashlib
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whygrad import InputError, Neuron, Predictor, diagnose, explain, fit
from whygrad.data.tables.table import read_table

XOR = [([0, 0], 0), ([0, 1], 1), ([1, 0], 1), ([1, 1], 0)]
ROWS, ANSWERS = [row for row, _ in XOR], [answer for _, answer in XOR]


@pytest.fixture
def birds():
    random = np.random.default_rng(0)
    size, gap = random.uniform(1, 9, 90), np.arange(90) % 11 == 3
    columns = {
        "id": np.arange(90),
        "size": size.astype(np.float32),
        "species": pd.Categorical(np.array(["wren", "crow", "goose"])[(size // 3).astype(int)]),
        "island": pd.Series(random.choice(["north", "south"], 90), dtype="string").mask(gap),
        "eggs": pd.Series(random.integers(0, 5, 90), dtype="Int64").mask(gap),
        "ringed": pd.Series(random.random(90) < 0.5, dtype="boolean").mask(gap),
        "price": [f"${n:,.2f}" for n in random.uniform(900, 2000, 90)],
        7: np.where(gap, np.nan, random.normal(size=90)),
        "big": size > 5,
    }
    return pd.DataFrame(columns).set_axis([f"bird {n // 2}" for n in range(90)])


@pytest.mark.parametrize("target", ["species", "big", "size", "ringed", "7"])
def test_a_frame_gives_the_same_model_as_its_csv(birds, tmp_path, target):
    birds.to_csv(path := tmp_path / "birds.csv", index=False)
    from_frame, from_file = (fit(data, target=target, epochs=3) for data in (birds, path))
    assert from_frame.outputs(birds) == from_file.outputs(path) == from_file.outputs(birds.iloc[:, ::-1])
    assert from_frame.data["sha256"] == from_file.data["sha256"]


CELLS = {
    "float64": st.floats(allow_infinity=False),
    "float32": st.floats(allow_infinity=False, width=32),
    "Int64": st.none() | st.integers(-(10**12), 10**12),
    "boolean": st.none() | st.booleans(),
    "category": st.none() | st.sampled_from(["red", "dark blue", "绿"]),
    "object": st.none() | st.text("abc é'", max_size=4),
}
COLUMNS = st.one_of(*(st.tuples(st.just(k), st.lists(v, min_size=5, max_size=5)) for k, v in CELLS.items()))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(COLUMNS, min_size=1, max_size=4))
def test_any_frame_has_the_cells_of_its_csv(tmp_path_factory, columns):
    frame = pd.DataFrame({f"c{n}": pd.Series(cells, dtype=kind) for n, (kind, cells) in enumerate(columns)})
    frame = frame.assign(u=1.5, v=2, w=3)
    frame.to_csv(path := tmp_path_factory.getbasetemp() / "any.csv", index=False)
    assert read_table(frame).columns == read_table(path).columns


def test_a_frame_is_predicted_explained_and_diagnosed(birds):
    birds = birds[["id", "species", "size", "big"]]
    model = fit(birds, target="species")
    assert (model.predict(birds) == birds["species"]).mean() > 0.9
    assert model.predict(birds.iloc[3]) == model.predict(birds)[3:4]
    assert diagnose(model, birds).healthy
    small = fit(birds[["size", "species"]])
    assert "species = wren" in str(explain(small, birds[["size"]].min(), lang="en"))


def test_inputs_and_a_series_give_the_same_model_as_one_frame(birds):
    apart = fit((birds.drop(columns="species"), birds["species"]), epochs=3)
    assert apart.outputs(birds) == fit(birds, target="species", epochs=3).outputs(birds)
    assert apart.targets[0].name == "species"


def test_an_input_may_be_called_y():
    points = pd.DataFrame(ROWS, columns=["x", "y"])
    assert fit((points, ANSWERS)).predict(points) == ANSWERS


def test_columns_are_taken_in_order_where_one_side_has_no_names():
    named = pd.DataFrame(ROWS, columns=["a", "b"])
    assert fit(XOR).predict(named) == fit((named, ANSWERS)).predict(XOR) == ANSWERS
    with pytest.raises(InputError, match="no column 'a'"):
        fit((named, ANSWERS), epochs=1).predict(named.rename(columns={"a": "c"}))
    with pytest.raises(InputError, match="no column 'x1'"):
        fit(XOR, epochs=1).predict(named.rename(columns={"a": "X2"}))


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (-1, 1), (0.5, 1.5)])
def test_classes_come_back_as_they_were_given(labels, tmp_path):
    wanted = [labels[answer] for answer in ANSWERS]
    for data in (pd.DataFrame(ROWS).assign(answer=wanted), (ROWS, pd.Series(wanted)), (ROWS, wanted)):
        fit(data).save(tmp_path)
        model = Predictor.load(tmp_path)
        assert repr((model.classes, model.predict(ROWS))) == repr((list(labels), wanted))
        assert explain(model, ROWS[1], wanted[1]).as_dict()["loss"] < 0.1


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("holder", [list, tuple, iter])
def test_pairs_are_the_same_table_as_inputs_and_targets(holder, count):
    apart = read_table((ROWS[:count], ANSWERS[:count]))
    assert read_table(holder(XOR[:count])) == apart
    assert read_table(holder([[np.array(row), [y]] for row, y in XOR[:count]])) == apart


def test_pairs_are_fitted_predicted_and_diagnosed():
    model = fit(XOR)
    assert model.predict(XOR) == model.predict(tuple(XOR)) == model.predict(tuple(ROWS)) == ANSWERS
    assert diagnose(model, XOR).healthy
    assert diagnose(Neuron([0.5, 0.5], 0.5), XOR).findings[0].cause == "not-separable"


def test_numbers_keep_the_hash_that_stored_models_hold():
    cells = [["x1", "x2", "y"], [["0.0", "2.5"], ["1.0", "3.0"], ["1.0", "0.0"]]]
    x, y = [[0, 1], [2.5, 3]], [True, False]
    for data in ((x, y), [x, y], (np.array(x), np.c_[y]), (pd.DataFrame(x), pd.Series(y, name="fine"))):
        assert read_table(data).sha256 == hashlib.sha256(json.dumps(cells).encode()).hexdigest()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (None, "not a table"),
        (5, "not a table"),
        ([], "not a table"),
        ({"a": [1], "b": [2]}, "not a table"),
        (np.zeros((5, 3)), "not a table"),
        ((1, 2), "a target for each row"),
        ((ROWS, [0, 1]), "a target for each row"),
        ([*XOR, ([1], 0)], "equally many"),
        ((ROWS, [["a", "b"]] * 4), "must all be numbers"),
        (pd.DataFrame({"a": [], "b": []}), "empty"),
        (pd.DataFrame(ROWS, columns=[1, "1"]), "two columns named '1'"),
        ((pd.DataFrame(ROWS), pd.DataFrame(ROWS)[1]), "among the inputs"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "x"]}), "with `target`"),
    ],
)
def test_what_is_no_table_is_refused(data, reason):
    with pytest.raises(InputError, match=reason):
        fit(data)


@pytest.mark.parametrize(
    "rows", [[], [0, 1], [[0, 1], [1]], [[0, 1, 1]], [{"x1": 0, "x2": 1}], None, np.int64(3)]
)
def test_what_is_no_rows_is_refused(rows):
    with pytest.raises(InputError):
        fit("xor", epochs=1).predict(rows)


@pytest.mark.parametrize(
    "given",
    [
        {"target": "species"},
        {"target": "species", "output_activation": "sigmoid"},
        {"target": "big"},
        {"target": "big", "output_activation": "softmax"},
    ],
)
def test_probabilities_have_a_column_for_each_class(birds, given):
    model = fit(birds, epochs=20, **given)
    probabilities = np.array(model.probabilities(birds))
    assert probabilities.shape == (90, birds[given["target"]].nunique())
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert [model.classes[n] for n in probabilities.argmax(axis=1)] == model.predict(birds)


def test_other_outputs_are_not_passed_off_as_probabilities(birds):
    amounts = fit(birds, target="size", epochs=1)
    assert amounts.classes == []
    with pytest.raises(InputError, match="as an amount"):
        amounts.probabilities(birds)
    with pytest.raises(InputError, match=r"tanh outputs .* without `output_activation`"):
        fit("xor", output_activation="tanh", epochs=1).probabilities("xor")


def test_pandas_is_never_imported():
    code = f"import sys, whygrad; whygrad.fit({XOR}, device='reference', epochs=1).predict({ROWS})"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'pandas' not in sys.modules"], check=True)
