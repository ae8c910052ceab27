"""Tables as people save them give the clean table, and every guess is said and kept."""

import cProfile
import json
import pstats
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from babel.numbers import format_currency, format_decimal
from corpus_files import quoted, workbook

from whygrad import InputError, Predictor, diagnose, fit
from whygrad.backends.user_ops import UserOps
from whygrad.data.tables.format import TableFormat
from whygrad.data.tables.reading import TableReader
from whygrad.data.tables.table import read_table
from whygrad.tasks.tables.dataset import prepare_dataset
from whygrad.tasks.tables.settings import TableSettings
from whygrad.web.server.sessions import SessionStore
from whygrad.web.views.playground.view import Playground, SetupRequest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEADER = ["shop", "size", "staff", "sales"]
ROWS = [["AB"[n % 2], f"{n % 7}.5", str(n * n % 11), str(40 + n * 7 % 30)] for n in range(12)]
SUMS = [f"{sum(float(row[n]) for row in ROWS):g}" for n in (1, 2, 3)]
GERMAN = "preis;fläche;y\n" + "".join(f"{n // 10}.{n % 10}00;{n % 7 + 50},5;{n},25\n" for n in range(10, 90))
BOOK = workbook(Shops=[HEADER, *ROWS], Log=[["when", "who"], *([n, f"user {n}"] for n in range(50))])


def rows_of(table):
    return [list(row) for row in zip(*table.columns, strict=True)]


def as_first_released(folder, **changes):
    """The first release stored nothing of how it had read the table."""
    path = Path(folder, "model.json")
    description = json.loads(path.read_bytes())
    description["data"] = {key: description["data"][key] for key in ("source", "sha256")} | changes
    path.write_text(json.dumps(description))
    return Predictor.load(folder)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([HEADER, *ROWS, ["Total", *SUMS]], "totals are left out: 1, from line 14"),
        ([HEADER, *ROWS, ["", *SUMS]], "totals"),
        ([HEADER, *ROWS, ["Yhteensä", *SUMS]], "totals"),
        ([HEADER, *ROWS, ["合计", "", "", "12"], ["Source: us", " 2026"]], "note under the table"),
        ([HEADER, ["", "m²", "-", "$"], *ROWS], "Line 2 is taken to give the columns' units"),
        ([HEADER, ["Total", *SUMS], *ROWS], "totals"),
        ([HEADER, *ROWS[:2], ["Subtotal", "2", "1", "87"], *ROWS[2:]], "from line 4"),
        ([HEADER, *ROWS, ["Average", *(f"{float(n) / 12:.2f}" for n in SUMS)]], "totals"),
        ([["Shop survey", " spring", " 2026"], HEADER, *ROWS], "in row 2"),
        ([["Year:", "2026", "", ""], ["", "Measured", "", "Earned"], [], HEADER, *ROWS], "in row 4"),
        ([HEADER, *ROWS[:5], [""] * 4, [], *ROWS[5:]], "Empty rows are left out: 2, from line 7"),
    ],
)
def test_what_is_not_data_is_left_out_with_a_note(save, rows, note):
    table = read_table(save("a.csv", quoted(rows)))
    assert (table.header, rows_of(table)) == (HEADER, ROWS)
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    "rows",
    [
        [HEADER, *ROWS],
        [HEADER, *ROWS, ["Total", "1.5", "3", "50"]],
        [["x", "loss"], ["1", "part"], ["1", "total"], ["5", "part"], ["2", "total"]],
        [["rating", "x"], ["good", "1"], ["average", "5"], ["poor", "2"], ["average", "4"]],
        [["a", "b", "y"], *(["0", "0", "0"] for _ in range(6)), ["1", "1", "1"], ["1", "1", "1"]],
        [["country", "2024", "2025"], ["Peru", "1.5", "2"], ["Chad", "3", "4"]],
    ],
)
def test_a_clean_table_loses_nothing_and_has_no_note(save, rows):
    table = read_table(save("a.csv", quoted(rows)))
    assert ([table.header, *rows_of(table)], table.notes) == (rows, ())


def test_a_header_may_leave_columns_unnamed(save):
    table = read_table(save("a.csv", quoted([["shop", "", "", "sales"], *ROWS])))
    assert (table.header, rows_of(table)) == (["shop", "column 2", "column 3", "sales"], ROWS)
    from_r = read_table(
        save("a.txt", quoted([HEADER, *([n, *r] for n, r in enumerate(ROWS, 1))], delimiter=" "))
    )
    assert from_r.header == ["column 1", *HEADER]


def test_words_with_no_header_are_all_data(save):
    rows = [[("sun", "rain")[n % 2], ("hot", "cold")[n % 3 > 0], ("yes", "no")[n % 5 > 1]] for n in range(40)]
    model = fit(path := save("a.csv", quoted(rows)), epochs=1)
    assert (model.result["rows"], len(model.predict(path))) == (40, 40)
    assert "no header" in model.notes[0]
    assert len(model.predict(save("new.csv", "sun,hot\n"))) == 1


def test_a_first_row_that_may_be_either_is_settled_by_a_flag(whygrad, save, tmp_path):
    path = save("a.csv", "red,stop\ngreen,go\namber,wait\n" * 5)
    command = ["fit", path, "-o", tmp_path / "m", "--epochs", 1, "--json"]
    code, _, message = whygrad(*command)
    assert (code, "--no-header" in message) == (2, True)
    assert json.loads(whygrad(*command, "--no-header")[1])["rows"] == 15
    assert whygrad("doctor", "-m", tmp_path / "m")[0] == 0


def test_predict_reads_numbers_as_fit_did(whygrad, save, tmp_path):
    folder, new = tmp_path / "m", save("new.csv", "preis;fläche\n5.000;52\n")
    assert "decimal comma" in whygrad("fit", save("a.csv", GERMAN), "-o", folder)[2]
    _, answer, message = whygrad("predict", new, "-m", folder)
    assert float(answer) == pytest.approx(50, abs=2)
    assert "'5.000' in the column 'preis' is read as 5000" in message

    model = Predictor.load(folder)
    right = model.predict([[5000, 52]])
    with pytest.warns(UserWarning, match=r"read as 5000.*`decimal`"):
        assert model.predict(new) == right
    assert model.predict(pd.DataFrame({"preis": ["5.000"], "fläche": [52]})) == right
    small = model.predict([[5.125, 52.5]])
    assert model.predict(save("new.xlsx", workbook(a=[["preis", "fläche"], [5.125, 52.5]]))) == small
    assert model.predict(save("english.csv", "preis,fläche\n5.125,52.5\n")) == small
    with pytest.raises(InputError, match=r"line 2: '5.125'.*`decimal`"):
        model.predict(unclear := save("unclear.csv", "preis,fläche\n5.125,52\n"))
    assert model.predict(unclear, decimal="point") == model.predict([[5.125, 52]])


def test_a_table_whose_numbers_could_be_either_is_refused(save):
    path = save("a.csv", "x;y\n1.250;1\n2.500;2\n")
    with pytest.raises(InputError, match=r"may be 1.250 or 1250.*--decimal"):
        read_table(path)
    assert read_table(path, TableReader(TableFormat(decimal="comma"))).columns[0] == ["1250", "2500"]


def test_predict_takes_the_encoding_that_fit_was_given(save):
    text = "x,пол,y\n" + "".join(f"{n},{'мж'[n % 2]},{n % 2}\n" for n in range(9))
    model = fit(save("a.csv", text, "koi8-r"), encoding="koi8-r", epochs=1)
    for encoding in "koi8-r", "utf-8":
        assert model.outputs(save("b.csv", "x,пол\n1,ж\n", encoding)) == model.outputs([[1, "ж"]])


@pytest.mark.parametrize("locale", ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "sv_SE", "pl_PL", "pt_BR"])
def test_numbers_are_read_as_each_locale_writes_them(save, locale):
    values = [500, 123_000, -1_234_567.5, 0.25]
    rows = [
        [
            format_decimal(v, locale=locale),
            *(format_currency(v, c, locale=locale) for c in ("INR", "BRL", "SEK")),
        ]
        for v in values
    ]
    table = read_table(save("a.csv", quoted([["a", "b", "c", "d"], *rows])))
    assert [table.numbers(name).tolist() for name in "abcd"] == [values] * 4


def test_a_ledgers_negative_numbers_are_read(save):
    table = read_table(save("a.csv", "x,y\n1.5-,(2)\n3,$4.50-\n"))
    assert table.columns == [["-1.5", "3"], ["-2", "-4.50"]]


def test_a_sheet_is_named_chosen_and_remembered(whygrad, save, tmp_path):
    command = ["fit", path := save("a.xlsx", BOOK), "-o", tmp_path / "m", "--epochs", 1, "--json"]
    assert "only the longest is read: Log" in whygrad(*command)[2]  # though that sheet is refused
    assert "one of: Sheet, Shops, Log" in whygrad(*command, "--sheet", "Sales")[2]
    assert json.loads(whygrad(*command, "--sheet", "shops")[1])["rows"] == 12
    _, answers, message = whygrad("predict", path, "-m", tmp_path / "m")
    assert (len(answers.split()), "is read: Shops" in message) == (12, True)
    assert whygrad("doctor", "-m", tmp_path / "m")[0] == 0


def test_an_upload_offers_its_sheets_and_says_its_guesses():
    playground = Playground(SessionStore(), None, UserOps(), "cpu")
    data = playground.upload("shops.xlsx", BOOK, "")["data"]
    chosen = SetupRequest(data=data, settings={"sheet": "Shops"})
    offered = playground.columns(chosen)
    assert (offered["sheets"], offered["header"]) == (["Sheet", "Shops", "Log"], HEADER)
    assert "--sheet Shops" in playground.start(chosen)["command"]
    started = playground.start(SetupRequest(data=data, settings={"target": "when"}))
    assert "shops.xlsx, only the longest is read: Log" in started["notes"][0][0]


def test_every_row_has_an_answer(save):
    model = fit(save("a.csv", quoted([HEADER, *ROWS])), epochs=1)
    rows = [["", "", "3"], ["", "", ""], ROWS[0][:3], ["", "", ""], ["C", "", ""]]
    with pytest.warns(UserWarning, match=r"Empty rows are answered.* 2, from line 3"):
        assert model.predict(save("b.csv", quoted([HEADER[:3], *rows]))) == pytest.approx(model.predict(rows))
    line = fit(([1, 2, 3], [2.5, 4.5, 6.5]), epochs=1)
    assert line.predict(save("c.csv", "x1\n1\n\n3\n\n")) == line.predict([1, None, 3])


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["007", "02"], ["02", "007"]),
        (["7", "2"], [2, 7]),
        (["12345678901234567", "12345678901234568"], [12345678901234567, 12345678901234568]),
    ],
)
def test_classes_keep_their_digits(save, labels, classes):
    model = fit(save("a.csv", quoted([["x", "y"], *enumerate(labels * 4)])), epochs=1)
    assert (model.classes, model.notes) == (classes, [])


def test_codes_from_python_keep_their_zeros():
    assert fit(([1, 2, 3, 4], ["007", "02"] * 2), epochs=1).classes == ["02", "007"]


def test_spellings_merge_with_a_warning_that_is_kept(save, tmp_path):
    with pytest.warns(UserWarning, match="'A' = 'a'") as caught:
        fit(save("a.csv", quoted([["x", "y"], *enumerate("AaABBB")])), tmp_path / "m", epochs=1)
    model = Predictor.load(tmp_path / "m")
    assert (model.classes, model.notes) == (["A", "B"], [str(caught[0].message)])
    assert caught[0].filename == __file__


def test_a_model_of_the_first_release_answers_as_it_did(save, tmp_path):
    fit(save("a.csv", GERMAN), tmp_path / "m", epochs=1)
    model = as_first_released(tmp_path / "m")
    with pytest.warns(UserWarning, match=r"read as 5\.000"):
        assert model.predict(save("b.csv", "preis;fläche\n5.000;52\n")) == model.predict([[5, 52]])
    diagnose(model)
    with pytest.raises(InputError, match=r"read differently by the earlier whygrad.*decimal comma"):
        diagnose(as_first_released(tmp_path / "m", sha256="0" * 64))


def test_a_stored_category_is_found_though_it_is_now_a_number(save):
    model = fit(([["₹5"], ["₹9"]], [0, 1]), epochs=1)
    assert model.inputs[0].categories == ("₹5", "₹9")
    assert model.outputs(save("a.csv", "x1\n₹5\n₹9\n")) == model.forward(np.eye(2)).tolist()


X, Y = np.arange(1.0, 9).reshape(4, 2), [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ((X * np.inf, Y), "finite"),
        ((X, X[:, 0] * np.inf), "finite"),
        *((x, "not a table") for x in (X, X[:2], X.tolist())),
    ],
)
def test_what_cannot_be_learned_from_is_refused(data, reason):
    with pytest.raises(InputError, match=reason):
        fit(data)


@pytest.mark.parametrize("rows", [["12", "34"], ("12", "34")])
def test_characters_are_not_taken_for_values(rows):
    with pytest.raises(InputError):
        fit("xor", epochs=1).predict(rows)


def test_ten_times_the_columns_is_ten_times_the_work(save):
    def calls(width):
        rows = [
            [f"c{n}" for n in range(width)],
            *([row * n % 7 for n in range(width)] for row in range(1, 7)),
        ]
        with cProfile.Profile() as profile:
            prepare_dataset(read_table(save("a.csv", quoted(rows))), TableSettings(target="c1"))
        return pstats.Stats(profile).total_calls

    calls(30)  # loads what is loaded once
    assert calls(300) < 11 * calls(30)


LABELS = {
    "utf-8": ["да", "нет", "猫", "鹅", "café", "بله", "🙂", "big one"],
    "utf-8-sig": ["是", "否", "Größe"],
    "utf-16": ["ναι", "όχι", "犬"],
    "gbk": ["合格产品", "需要返工", "已经报废"],
    "big5": ["合格產品", "需要重做", "已經報廢"],
    "cp1251": ["хорошо", "плохо", "отлично"],
    "cp1252": ["grün", "weiß", "schön"],
}


@pytest.mark.parametrize("seed", [*range(150), 3113])
def test_a_table_saved_in_any_ordinary_way_is_the_clean_table(save, seed):
    chance = random.Random(seed)
    pick, maybe = chance.choice, lambda: chance.random() < 0.4
    encoding, separator, locale = pick([*LABELS]), pick(",;\t|"), pick(["en_US", "en_IN", "de_DE", "fr_FR"])
    locale = "fr_FR" if (separator, locale) == (",", "de_DE") else locale  # Between commas, 1.250 is 1¼.
    count, pattern = pick([1, 2, 3, 5, 8, 30, 100, pick(range(1, 1001))]), pick([None, "0.###"])
    kinds = [pick([(9, 1), (99, 0), (5000, 2), (900_000, 0), (9, 3)]) for _ in range(pick([1, 2, 5]))]
    columns = [[round(chance.uniform(-top / 4, top), places) for _ in range(count)] for top, places in kinds]
    labels, place = chance.choices(LABELS[encoding], k=count), pick([0, len(kinds)])

    def row(numbers, label):
        cells = [" ".join(format_decimal(n, pattern, locale=locale).split()) for n in numbers]
        return [*cells[:place], label, *cells[place:]]

    header = [f"size {n}" for n in range(len(kinds))]
    header.insert(place, "kind")
    rows = [row(numbers, label) for *numbers, label in zip(*columns, labels, strict=True)]
    for _ in range(2 * maybe()):
        rows.insert(chance.randint(0, len(rows)), pick([[], [""] * len(header), header]))
    if maybe():
        rows.append(row([round(sum(column), 3) for column in columns], "Total"))
    padding = [""] * len(kinds) * maybe()
    above = [[pick(["Survey", "Plant survey, spring 2026"]), *padding], *[[]] * maybe()] * maybe()
    below = [*[[]] * maybe(), ["Source: our survey", *padding]] * maybe()
    text = quoted([*above, header, *rows, *below], delimiter=separator, lineterminator=pick(["\n", "\r\n"]))
    path = save("a.csv", text, encoding)

    def is_clean(table):
        numbers = [table.numbers(name).tolist() for name in header if name != "kind"]
        return table.header == header and (numbers, table.cells("kind")) == (columns, labels)

    try:
        table = read_table(path)
        said = "" if is_clean(table) else " ".join(table.notes) or "nothing"
    except InputError as error:
        said = str(error)
    if said:  # It must name a flag, with which the table is the clean one.
        flags = {"decimal": "." if locale.startswith("en") else ",", "encoding": encoding}
        named = {name: value for name, value in flags.items() if f"--{name}" in said}
        assert is_clean(read_table(path, TableReader(TableFormat(**named)))), (said, text[:300], text[-200:])
