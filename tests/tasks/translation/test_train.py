"""`whygrad.train`, as a program or a notebook calls it."""

import signal
import sys
from types import SimpleNamespace

import pytest
from short_runs import SETTINGS, contents, write_corpus

import whygrad
from whygrad.data.corpora.corpus import read_corpus
from whygrad.training.trainer import Trainer

SMALL = SETTINGS.given() | {"threads": 1}


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "pairs.tsv")


@pytest.fixture
def pairs(corpus):
    return read_corpus([corpus]).pairs


def test_a_list_and_a_frame_of_pairs_train_as_their_file_does(corpus, pairs, tmp_path):
    wanted = whygrad.train(corpus, tmp_path / "model", **SMALL).score(pairs)
    assert whygrad.Translator.load(tmp_path / "model", threads=1).score(pairs) == wanted
    assert whygrad.train(iter(pairs), **SMALL).score(pairs) == wanted
    frame = pytest.importorskip("pandas").DataFrame([*pairs, (None, "Hello.")], columns=["zh", "en"])
    assert whygrad.train(frame, **SMALL).score(pairs) == wanted


def test_a_run_on_a_list_is_diagnosed_with_that_list(pairs):
    translator = whygrad.train(pairs[:25], valid=pairs[25:], **SMALL)
    with pytest.raises(whygrad.InputError, match=r"given from Python.*`data`"):
        whygrad.diagnose(translator)
    assert "whygrad.train(pairs" in whygrad.diagnose(translator, pairs[:25]).findings[0].remedy


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"minutes": 1}, "only one of `minutes`, `epochs` and `steps`"),
        ({"width": 100, "heads": 8}, "Change `width`"),
        ({"max_length": 1}, "`max_length=1`"),
        ({"step": 5}, "no setting 'step'"),
        ({"device": "gpu"}, "no device 'gpu'"),
        ({"corpus": ["a", "b", "c"]}, "Item 1 is not a pair"),
        ({"corpus": []}, "empty"),
    ],
)
def test_messages_name_arguments_and_not_flags(pairs, given, message):
    with pytest.raises(whygrad.InputError, match=message) as caught:
        whygrad.train(**{"corpus": pairs} | SMALL | given)
    assert "--" not in str(caught.value)


def test_ctrl_c_saves_and_is_then_raised_and_no_handler_stays_behind(pairs, tmp_path, monkeypatch, capsys):
    def step(self, *given, step=Trainer.step):
        if self.steps == 5:
            signal.raise_signal(signal.SIGINT)
        return step(self, *given)

    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", step)
        whygrad.train(pairs, tmp_path / "stopped", **SMALL)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    with pytest.raises(whygrad.InputError, match="`resume=True`"):
        whygrad.train(pairs, tmp_path / "stopped", **SMALL)
    whygrad.train(pairs, tmp_path / "stopped", resume=True, **SMALL)
    whygrad.train(pairs, tmp_path / "unbroken", **SMALL)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "unbroken")
    assert "--" not in capsys.readouterr().err


def test_a_notebook_gets_one_bar_that_fills_and_users_text_stays_text(pairs, monkeypatch, capsys):
    pages = []

    def display(bundle, **_):
        pages.append(bundle["text/html"])
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=object))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    whygrad.train([("<b>他</b>", "<i>He</i>"), *pairs], **SMALL)
    assert '<progress value="1.000">' in pages[-1]
    assert ("&lt;b&gt;" in pages[-1], "<b>" in pages[-1], capsys.readouterr().err) == (True, False, "")
