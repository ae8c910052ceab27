import json

import pytest
from corpus_files import tsv
from fastapi.testclient import TestClient
from sacrebleu import corpus_chrf
from short_runs import contents, stop_at, train, write_corpus

from whygrad import InputError, Translator, explain
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation.back_translation import BackTranslation
from whygrad.tasks.translation.corpora.phrasebook import unseen_pairs
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator
from whygrad.text.folding import convert_script, fold
from whygrad.web.app import create_app

CHINESE, ENGLISH = map(list, zip(*unseen_pairs(40), strict=True))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Half of its Chinese was in traditional characters."""
    folder = tmp_path_factory.mktemp("both")
    pairs = [(convert_script(zh, "Hant") if n % 2 else zh, en) for n, (zh, en) in enumerate(phrasebook(3000))]
    (folder / "pairs.tsv").write_bytes(tsv(pairs).encode())
    shape = {"width": 64, "heads": 2, "ffn": 128, "layers": 1}
    settings = TranslationSettings(**shape, steps=300, batch_tokens=500, lr=0.01, dropout=0.0, both_ways=True)
    train_translator(str(folder / "pairs.tsv"), folder / "model", settings, threads=1)
    return folder / "model"


def test_one_model_learns_both_directions_and_takes_the_corpus_own_by_default(model):
    assert corpus_chrf(Translator.load(model).translate(CHINESE), [ENGLISH]).score > 50
    for named in {"source": "en"}, {"target": "zh"}, {"source": "English", "target": "zh-CN"}:
        assert corpus_chrf(Translator.load(model, **named).translate(ENGLISH), [CHINESE]).score > 35


def test_what_the_directions_share_is_kept_once_and_found_from_either(model):
    assert not (model / "reverse.seen.bin").exists()
    assert Translator.load(model, target="zh").config.seen == (model / "seen.bin").read_bytes()
    seen = explain(model, CHINESE[0])
    assert seen.work("source.table[9,3]").value == seen.work("target.table[9,3]").value


def test_chinese_is_written_in_one_script(model):
    simplified, traditional = (
        Translator.load(model, target=to).translate(ENGLISH) for to in ("zh", "zh-Hant")
    )
    assert [fold(text) for text in simplified] == simplified != traditional
    assert [convert_script(text, "Hant") for text in simplified] == traditional


def test_every_command_takes_the_direction(model, whygrad, save):
    back, flags = Translator.load(model, target="zh"), ("-m", model, "--from", "en", "--to", "zh")
    (answer,) = back.translate(ENGLISH[:1])
    test = save("test.tsv", tsv([("zh", "en"), *zip(back.translate(ENGLISH), ENGLISH, strict=True)]))
    assert whygrad("translate", *flags, ENGLISH[0])[1].strip() == answer
    assert json.loads(whygrad("evaluate", test, *flags, "--json")[1])["chrf"] == pytest.approx(100)
    first = float(whygrad("score", test, *flags)[1].split()[0])
    assert first == pytest.approx(back.score([(ENGLISH[0], answer)])[0], abs=0.01)
    for command in "explain", "why":
        code, output, _ = whygrad(command, *flags, ENGLISH[0])
        assert (code, answer[0] in output) == (0, True)


def test_the_api_lists_and_serves_both_directions(model):
    with TestClient(create_app(model), base_url="http://127.0.0.1:8000") as client:
        targets = {entry["code"]: entry["targets"] for entry in client.get("/languages").json()}
        assert ("en" in targets["zh"], "zh" in targets["en"]) == (True, True)
        for texts, source, target in (
            (CHINESE, "zh", "en"),
            (ENGLISH, "auto", "zh"),
            (ENGLISH, "en", "zh-Hant"),
        ):
            answer = client.post("/translate", json={"q": texts, "source": source, "target": target}).json()
            assert answer["translatedText"] == Translator.load(model, target=target).translate(texts)


def test_a_direction_that_a_model_lacks_is_refused(model, phrasebook_model):
    with pytest.raises(InputError, match="translates zh to en and en to zh"):
        Translator.load(model, target="fr")
    with pytest.raises(InputError, match="translates zh to en"):
        Translator.load(phrasebook_model, source="en", target="zh")


def test_fine_tuning_takes_the_direction_of_its_pairs_and_keeps_the_other(model, save, tmp_path):
    corpus = save("new.tsv", tsv(zip(ENGLISH, CHINESE, strict=True)))
    train_translator(
        corpus, tmp_path / "tuned", TranslationSettings(init_from=str(model), steps=5), threads=1
    )
    assert corpus_chrf(Translator.load(tmp_path / "tuned").translate(ENGLISH), [CHINESE]).score > 35
    assert (
        corpus_chrf(Translator.load(tmp_path / "tuned", target="en").translate(CHINESE), [ENGLISH]).score > 50
    )


def test_plain_text_is_learned_as_targets_and_its_run_resumes_to_the_same_bytes(
    model, save, tmp_path, monkeypatch
):
    corpus, made, make = write_corpus(tmp_path / "pairs.tsv"), [], BackTranslation.generate
    monkeypatch.setattr(BackTranslation, "generate", lambda *given: made.append(make(*given)) or made[-1])
    flags = dict.fromkeys(("width", "heads", "ffn", "layers")) | {"init_from": str(model), "forget": True}
    flags["mono"] = save("plain.txt", "\r\n\r\n".join(ENGLISH))
    train(corpus, tmp_path / "unbroken", **flags)
    back = Translator.load(model, target="zh")
    sources = [back.target_tokenizer.decode(one.source) for one in made[0]]
    targets = [back.source_tokenizer.decode(one.target) for one in made[0]]
    assert set(targets) <= set(ENGLISH)
    assert corpus_chrf(sources, [[CHINESE[ENGLISH.index(text)] for text in targets]]).score > 30

    train(corpus, tmp_path / "stopped", reporter=stop_at(9), **flags)
    save("plain.txt", "\n".join(ENGLISH[1:]))
    with pytest.raises(InputError, match=r"plain\.txt has changed"):
        train(corpus, tmp_path / "stopped", resume=True, **flags)
    save("plain.txt", "\n".join(ENGLISH))
    train(corpus, tmp_path / "stopped", resume=True, **flags)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n".join(CHINESE), "not in the language of the targets"),
        (tsv(zip(CHINESE, ENGLISH, strict=True)), "has columns"),
        ("\n 12 \n", "holds no sentences"),
    ],
    ids=["the source's language", "pairs", "nothing"],
)
def test_plain_text_of_the_wrong_kind_is_refused(save, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        train(write_corpus(tmp_path / "pairs.tsv"), tmp_path / "model", mono=save("plain.txt", text))


def test_going_on_with_its_own_pairs_counts_no_word_twice_and_rehearses_a_direction_left_out(model, tmp_path):
    for both_ways in True, False:
        settings, output = (
            TranslationSettings(init_from=str(model), steps=2, both_ways=both_ways),
            tmp_path / str(both_ways),
        )
        train_translator(str(model.parent / "pairs.tsv"), output, settings, threads=1)
        assert json.loads((output / "model.json").read_bytes())["training"]["plan"]["rehearses"] != both_ways
        assert (output / "lexicon.json").read_bytes() == (model / "lexicon.json").read_bytes()
