import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from marian_models import save_marian

from whygrad import Translator
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.layers.architecture import Architecture
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.export import export_ctranslate2
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.models import open_model
from whygrad.tasks.translation.presets import PRESETS
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator
from whygrad.text.tokenizers import Characters, Words

pytest.importorskip("ctranslate2")
PAIRS = [*phrasebook()[:200], ("他們買了三本書。", "They bought three books.")]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))


@pytest.fixture
def follow_readme(monkeypatch):
    """Runs the program in an exported folder's README, and returns the names that it defines."""

    def run(folder):
        monkeypatch.chdir(folder)
        names = {}
        exec(re.search(r"```python(.*)```", (folder / "README.md").read_text("utf-8"), re.DOTALL)[1], names)
        return names

    return run


def random_parts(shape, kind=Characters):
    source, target = kind.learn(SOURCES, None, 1), kind.learn(TARGETS, None, 1)
    source.folds = True
    sizes = {"source_vocabulary": len(source), "target_vocabulary": len(target), "shared_embedding": False}
    model = Transformer(
        replace(shape, width=64, ffn=48, heads=2, encoder_layers=2, decoder_layers=1, **sizes)
    )
    model.parameters.initialise(0)
    model.parameters.flat += np.random.default_rng(0).normal(0, 0.1, model.parameters.size)
    return storage.TranslationModel(model, source, target, storage.TranslatorConfig(), {})


def assert_same_scores(parts, names):
    # The export never gives these a chance, so that the other tokens share theirs.
    parts.model.output_bias.value[parts.target_tokenizer.banned] = -1e4
    pairs, tokens = PAIRS[-5:], parts.target_tokenizer
    targets = [[tokens.piece(n) for n in tokens.encode(target)[:-1]] for _, target in pairs]
    theirs = names["engine"].score_batch([names["cut"](source) for source, _ in pairs], targets)
    assert [sum(result.log_probs) for result in theirs] == pytest.approx(
        Translator(*parts).score(pairs), abs=2e-3
    )
    assert names["join"](targets[0]).strip() == pairs[0][1]


def test_the_folder_alone_gives_our_greedy_translations(phrasebook_model, whygrad, follow_readme, tmp_path):
    assert (
        whygrad("export", "-m", phrasebook_model, "-o", tmp_path / "导出 1", "--format", "ctranslate2")[0]
        == 0
    )
    theirs = follow_readme(tmp_path / "导出 1")["translate"](SOURCES, beam=1)
    ours = Translator.load(phrasebook_model).translate(SOURCES, beam=1)
    assert np.mean([a == b for a, b in zip(ours, theirs, strict=True)]) >= 0.99
    assert ours[-1] == theirs[-1]  # in traditional characters


def test_int8_is_smaller_and_nearly_as_good_and_spares_our_weights(phrasebook_model, follow_readme, tmp_path):
    # A half-trained model has many near ties, which any rounding would turn.
    settings = TranslationSettings(
        init_from=phrasebook_model, optimizer="muon", lr=0.01, steps=200, batch_tokens=400
    )
    train_translator("phrasebook", tmp_path / "trained", settings, threads=1)
    parts, judge = open_model(tmp_path / "trained"), TranslationScorer(TARGETS)
    weights = parts.model.parameters.flat.copy()
    export_ctranslate2(parts, tmp_path / "int8", int8=True)
    export_ctranslate2(parts, tmp_path / "float32")
    np.testing.assert_array_equal(parts.model.parameters.flat, weights)
    small, large = ((tmp_path / name / "model.bin").stat().st_size for name in ("int8", "float32"))
    assert large - small > 2.5 * weights.size
    bleu = [judge(follow_readme(tmp_path / name)["translate"](SOURCES)).bleu for name in ("int8", "float32")]
    assert bleu[0] == pytest.approx(bleu[1], abs=1.5)
    assert bleu[1] > 90


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        (Architecture(norm="after", activation="gelu", tied_output=False), Characters),
        (Architecture(activation="swish", sinusoids="halves"), Words),
    ],
)
def test_every_architecture_and_tokenizer_scores_the_same(shape, kind, follow_readme, tmp_path):
    export_ctranslate2(parts := random_parts(shape, kind), tmp_path)
    assert_same_scores(parts, follow_readme(tmp_path))


def test_an_opus_mt_model_scores_the_same(follow_readme, tmp_path):
    save_marian(tmp_path / "marian")
    export_ctranslate2(parts := open_model(tmp_path / "marian"), tmp_path / "exported")
    assert_same_scores(parts, names := follow_readme(tmp_path / "exported"))
    assert names["cut"](">>eng<< 我")[0] == ">>eng<<"


def test_classic_is_refused_with_the_reason(whygrad, tmp_path):
    storage.save(tmp_path / "classic", random_parts(PRESETS["classic"].shape))
    code, _, message = whygrad("export", "-m", tmp_path / "classic", "-o", tmp_path / "exported")
    assert (code, "no ReLU on Q, K and V" in message, (tmp_path / "exported").exists()) == (2, True, False)


def test_without_ctranslate2_the_message_names_the_extra(phrasebook_model, whygrad, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    code, _, message = whygrad("export", "-m", phrasebook_model, "-o", tmp_path / "exported")
    assert (code, "whygrad[export]" in message) == (2, True)


def test_no_file_is_replaced_unasked(whygrad, tmp_path):
    storage.save(model := tmp_path / "model", random_parts(Architecture()))
    (tmp_path / "README.md").write_text("mine")
    assert whygrad("export", "-m", model, "-o", model, "--overwrite")[0] == 2
    assert "already holds README.md" in whygrad("export", "-m", model, "-o", tmp_path)[2]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["README.md", "model"]
    assert whygrad("export", "-m", model, "-o", tmp_path, "--overwrite")[0] == 0
    assert "holds a model for CTranslate2" in whygrad("translate", "-m", tmp_path, "你好")[2]
