import json
import shutil
from pathlib import Path

import pytest
from corpus_files import FORMATS, PAIRS, po, tsv, workbook

from whygrad import Translator, train
from whygrad.errors import InputError
from whygrad.tasks.translation.dataset import PairSources, make_pair_sources, read_dataset
from whygrad.tasks.translation.doctor.patient import admit

FIRST, SECOND = PAIRS[:5], PAIRS[5:]


def backwards(pairs):
    return [pair[::-1] for pair in pairs]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """read(files, …) saves the files, and reads the first as the corpus: (dataset, messages)."""
    monkeypatch.chdir(tmp_path)

    def read(files, **flags):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode())
        said = []
        return read_dataset(PairSources(list(files)[:1], **flags), said.append), "\n".join(said)

    return read


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("flags", [{"source": "zh"}, {"columns": "2,1"}])
def test_further_corpora_of_any_format_follow_the_first_ones_direction(read, name, flags):
    files = {"main.txt": tsv(backwards(FIRST)), name: FORMATS[name](SECOND)}
    assert read(files, also=[[name]], **flags)[0].training == PAIRS
    assert read(files, valid=[name], **flags)[0].validation == SECOND


@pytest.mark.parametrize("flags", [{"columns": "2,1"}, {"source": "new", "target": "old"}])
def test_flags_hold_for_further_corpora_whose_languages_cannot_be_told(read, flags):
    words = [("hund", "chien"), ("katze", "chat")]
    if "columns" in flags:
        files = {"a.tsv": tsv(words), "b.tsv": tsv([("maus", "souris")])}
    else:
        files = {"a.jsonl": '{"old": "hund", "new": "chien"}', "b.jsonl": '{"old": "maus", "new": "souris"}'}
    assert read(files, valid=list(files)[1:], **flags)[0].validation == [("souris", "maus")]


def test_columns_do_not_reach_into_a_corpus_that_is_laid_out_otherwise(read):
    files = {"a.tsv": tsv((i, *pair) for i, pair in enumerate(FIRST)), "b.tsv": tsv(SECOND)}
    assert read(files, valid=["b.tsv"], columns="2,3")[0].validation == SECOND


def test_a_pair_in_two_corpora_is_trained_on_once(read):
    dataset, said = read({"a.tsv": tsv(PAIRS[:6]), "b.tsv": tsv(SECOND)}, also=[["b.tsv"]])
    assert dataset.training == PAIRS
    assert "8 different pairs" in said


def test_a_corpus_in_other_languages_is_refused(read):
    with pytest.raises(InputError, match=r"b\.tsv does not seem to hold zh"):
        read({"a.tsv": tsv(PAIRS), "b.tsv": "Ein Hund.\tA dog.\n"}, also=[["b.tsv"]])


def test_validation_sentences_that_training_has_too_are_counted(read):
    _, said = read({"a.tsv": tsv(PAIRS[:6]), "b.tsv": tsv(SECOND)}, valid=["b.tsv"])
    assert "1 of the 3 validation pairs" in said


def test_a_fault_in_the_validation_files_ends_training_before_it_begins(whygrad, tmp_path):
    (tmp_path / "v.zh").write_bytes("一\n二\n".encode())
    (tmp_path / "v.en").write_bytes(b"one\n")
    code, _, said = whygrad("train", "phrasebook", "--valid", tmp_path / "v", "-o", tmp_path / "model")
    assert (code, (tmp_path / "model").exists()) == (2, False)
    assert "v.zh has 2 lines" in said


def test_the_sheet_holds_for_the_workbooks_that_have_it_and_is_recorded(read, save):
    main = save("a.xlsx", workbook(long=PAIRS, short=FIRST))
    other = save("b.xlsx", workbook(only=SECOND))
    dataset = read_dataset(PairSources([main], valid=[other], sheet="short"), lambda message: None)
    assert (dataset.training, dataset.validation) == (FIRST, SECOND)
    assert PairSources.from_record(dataset.record).flags() == [main, "--sheet", "short", "--valid", other]
    with pytest.raises(InputError, match="no sheet 'shot'"):
        read_dataset(PairSources([main], sheet="shot"), print)


def test_python_may_give_any_number_of_files(save):
    paths = [save(f"{i}.tsv", tsv(PAIRS[i : i + 2])) for i in range(0, 8, 2)]
    assert read_dataset(make_pair_sources(paths), lambda message: None).training == PAIRS


SMALL = ["--steps", 4, "--width", 16, "--heads", 2, "--ffn", 16, "--layers", 1, "--threads", 1]
FRENCH = [("yes!", "oui\xa0!"), ("no?", "non\xa0?")]


def test_a_folder_is_a_corpus_in_every_command(whygrad, save, tmp_path):
    (tmp_path / "data").mkdir()
    save("data/a.tsv", tsv(FIRST * 2), "gbk")
    save("data/b.po", po([*SECOND, ("还没有翻译", "")]))
    data, model = tmp_path / "data", tmp_path / "data" / "model"
    trained = whygrad("train", data, "--valid", data, "--also", data, "-o", model, *SMALL)
    evaluated = whygrad("evaluate", data, "-m", model, "--beam", 1, "--json")
    scored = whygrad("score", data, "-m", model)
    moved = data.rename(tmp_path / "moved")
    for name in "a.tsv", "b.po":
        (tmp_path / "data").mkdir(exist_ok=True)
        shutil.copy(moved / name, data)
    diagnosed = whygrad("doctor", "-m", moved / "model", "--data", moved)
    for code, _, said in trained, evaluated, scored, diagnosed:
        assert (code, "a.tsv as gb18030" in said) == (0, True), said
    assert (json.loads(evaluated[1])["pairs"], len(scored[1].split())) == (13, 14)
    assert "1 untranslated" in evaluated[2]


@pytest.mark.parametrize("tokens", ["subword", "character"])
def test_a_no_break_space_is_learned_and_written(tokens):
    small = {"width": 32, "heads": 2, "ffn": 32, "layers": 1, "dropout": 0.0, "lr": 0.01, "threads": 1}
    translator = train(FRENCH, steps=80, tokens=tokens, progress=False, **small)
    assert translator.translate(["yes!"]) == ["oui\xa0!"]


RELEASED = Path(__file__).parents[2] / "store" / "format-1"


def test_a_run_from_before_no_break_spaces_were_kept_resumes_and_is_diagnosed(whygrad, save, tmp_path):
    """To the release that made this run, the file with no-break spaces held the same pairs."""
    spaced = save("pairs.tsv", (RELEASED / "pairs.tsv").read_text("utf-8").replace(" ", "\xa0"))
    folder = shutil.copytree(RELEASED / "subword", tmp_path / "model")
    result = json.loads(whygrad("train", spaced, "-o", folder, "--resume", "--json")[1])
    expected = json.loads((RELEASED / "expected.json").read_bytes())["last loss"]
    assert result["loss"] == pytest.approx(expected, rel=1e-3)
    assert len(admit(Translator.load(folder), spaced).dataset.training) == 30


def test_a_run_from_an_older_reader_is_not_simply_told_that_its_data_changed(whygrad, save, tmp_path):
    other, folder = save("pairs.tsv", tsv(PAIRS)), shutil.copytree(RELEASED / "subword", tmp_path / "model")
    for command in ("train", other, "-o", folder, "--resume"), ("doctor", "-m", folder, "--data", other):
        code, _, said = whygrad(*command)
        assert (code, "an older whygrad read them" in said) == (2, True)
