"""Random T5s in Hugging Face's layout, against `transformers`; and with CI set, the real one from the hub."""

import io
import json
import os

import numpy as np
import pytest
import sentencepiece
from marian_models import save_pickled
from miniatures import HEAD_WIDTH, logits

from whygrad import InputError, Translator, explain, train
from whygrad.core.run import Run
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.models.pairs import PairBatch
from whygrad.ops import Ops
from whygrad.pretrained.families.t5 import parameter_name

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
ENGLISH = [english for _, english in phrasebook(200)]
TASKS = {f"translation_en_to_{code}": {"prefix": f"to {code}: "} for code in ("de", "fr")}


def their_model(folder, **settings):
    shape = {"vocab_size": 70, "d_model": 24, "d_ff": 40, "d_kv": HEAD_WIDTH, "num_heads": 2, "num_layers": 2}
    torch.manual_seed(0)
    config = transformers.T5Config(**shape, decoder_start_token_id=0, task_specific_params=TASKS, **settings)
    model, pieces = transformers.T5ForConditionalGeneration(config).eval(), io.BytesIO()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*ENGLISH, *["to de: to fr:"] * 9]),
        model_writer=pieces,
        vocab_size=64,
        minloglevel=2,
        **ids,
    )
    (folder / "spiece.model").write_bytes(pieces.getvalue())
    return model


def both_answers(ours, theirs, source, target):
    sources, targets = [ours.source_tokenizer.encode(source)], [ours.target_tokenizer.encode(target)]
    batch = PairBatch.of(sources, targets, ours.target_tokenizer.start)
    return batch, theirs(torch.tensor(sources), labels=torch.tensor(targets))


@pytest.mark.parametrize("settings", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}])
def test_logits_and_gradients_are_those_of_transformers(tmp_path, settings):
    theirs, ours = their_model(tmp_path, **settings), Translator.load(tmp_path)
    batch, answer = both_answers(ours, theirs, " ".join(ENGLISH[:9]), " ".join(ENGLISH[9:12]))
    assert len(batch.source_ids) > 128  # Past the farthest bucket.
    answer.loss.backward()
    wanted = {parameter_name(name): p for name, p in theirs.named_parameters()}
    ours.model.smoothing = 0.0
    for ops in Ops(), ours.device.ops:
        np.testing.assert_allclose(logits(ours.model, batch, ops), answer.logits[0].detach(), atol=1e-3)
        run = Run(ops, np.zeros_like(ours.model.parameters.flat), batch.size)
        ours.model.loss(batch, run)[1](1.0)
        for p in ours.model.parameters:
            if p.name.startswith(("encoder", "decoder")):
                gradient = wanted[p.name].grad.numpy()
                gradient = gradient / HEAD_WIDTH**0.5 if "query" in p.name else gradient
                np.testing.assert_allclose(run.gradient(p), gradient, atol=2e-3 * np.abs(gradient).max())


def test_the_target_language_chooses_the_prompt_and_a_tuned_model_keeps_it(tmp_path):
    their_model(tmp_path / "t5")
    reader = Translator.load(tmp_path / "t5", target="fr").source_tokenizer
    cutter = sentencepiece.SentencePieceProcessor(str(tmp_path / "t5" / "spiece.model"))
    assert reader.encode(ENGLISH[0]) == [*cutter.encode(f"to fr: {ENGLISH[0]}"), 1]
    with pytest.raises(InputError, match="de, fr"):
        Translator.load(tmp_path / "t5", target="ja")

    pairs, start = (
        [(text, text[::-1]) for text in ENGLISH[:8]],
        Translator.load(tmp_path / "t5", target="fr"),
    )
    flags = {
        "source": "en",
        "target": "fr",
        "steps": 20,
        "forget": True,
        "lr": 0.01,
        "threads": 1,
        "progress": False,
    }
    train(pairs, tmp_path / "tuned", init_from=str(tmp_path / "t5"), **flags)
    tuned = Translator.load(tmp_path / "tuned")
    assert tuned.source_tokenizer.encode(ENGLISH[0]) == reader.encode(ENGLISH[0])
    assert sum(tuned.score(pairs)) > 0.9 * sum(start.score(pairs))
    assert str(explain(tuned, "I am.", "He is.")).count("how far apart") >= 2


def test_a_tokenizer_that_transformers_saved_alone_cuts_as_it_does(tmp_path):
    their_model(tmp_path)
    cutter = transformers.T5Tokenizer.from_pretrained(tmp_path, extra_ids=4)
    (tmp_path / "spiece.model").unlink()
    cutter.backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    writer = Translator.load(tmp_path).target_tokenizer
    for text in *ENGLISH[:5], "  Ｗide   and ﬁne ☃":
        assert writer.encode(text) == cutter(text).input_ids


def test_a_model_with_no_prompts_refuses_a_target_language(tmp_path):
    their_model(tmp_path)
    config = json.loads((tmp_path / "config.json").read_bytes())
    (tmp_path / "config.json").write_text(json.dumps(config | {"task_specific_params": None}))
    assert len(Translator.load(tmp_path).source_tokenizer) == 70
    with pytest.raises(InputError, match="names no prompt"):
        Translator.load(tmp_path, target="fr")


def test_an_output_layer_that_differs_is_kept_though_the_config_calls_it_tied(tmp_path):
    weights = their_model(tmp_path).state_dict()
    save_pickled(tmp_path, weights | {"lm_head.weight": weights["lm_head.weight"].flip(0)})
    theirs, ours = (
        transformers.T5ForConditionalGeneration.from_pretrained(tmp_path).eval(),
        Translator.load(tmp_path),
    )
    batch, answer = both_answers(ours, theirs, *ENGLISH[:2])
    assert not ours.model.shape.tied_output
    np.testing.assert_allclose(logits(ours.model, batch, Ops()), answer.logits[0].detach(), atol=1e-3)


@pytest.mark.skipif(not os.environ.get("CI"), reason="it downloads a model, so it runs only with CI=1")
def test_t5_small():
    name, source = "google-t5/t5-small", "A man is riding a red bicycle down the street."
    ours, theirs = Translator.load(name), transformers.T5ForConditionalGeneration.from_pretrained(name).eval()
    cutter = transformers.AutoTokenizer.from_pretrained(name)
    ids = cutter(f"translate English to German: {source}").input_ids
    assert ours.source_tokenizer.encode(source) == ids
    german = cutter.decode(
        theirs.generate(torch.tensor([ids]), max_new_tokens=40)[0], skip_special_tokens=True
    )
    assert ours.translate([source], beam=1) == [german]
    batch, answer = both_answers(ours, theirs, source, german)
    np.testing.assert_allclose(
        logits(ours.model, batch, ours.device.ops), answer.logits[0].detach(), atol=1e-3
    )
    (carried,) = ours.translate(["Hello %(name)s, you have {count} new messages."])
    assert ("%(name)s" in carried, "{count}" in carried) == (True, True)
