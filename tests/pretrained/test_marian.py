import json
import re
import shutil
import sys

import numpy as np
import pytest
from fastapi.testclient import TestClient
from marian_models import PAIRS, save_marian, save_pickled

from whygrad import InputError, Translator
from whygrad.core.tracer import trace
from whygrad.models.pairs import PairBatch
from whygrad.ops import Ops
from whygrad.tasks.translation.export_readme import build_readme
from whygrad.tasks.translation.models import open_model
from whygrad.web.app import create_app

torch = pytest.importorskip("torch")
AWKWARD = [(">>eng<< 你好，GPT 4？", "Hello,  GPT 4?"), ("😀", "¿Qué?")]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marian") / "opus-mt-zh-en"
    return folder, *save_marian(folder, steps=40)


@pytest.fixture
def copy(published, tmp_path):
    return shutil.copytree(published[0], tmp_path / "copy")


def assert_same_logits(folder, theirs, tokenizer):
    model, source, target, *_ = open_model(folder)
    for text, translation in [*PAIRS[:3], *AWKWARD]:
        given = tokenizer([text], text_target=[translation], return_tensors="pt")
        ids = source.encode(text), target.encode(translation)
        assert ids == (given.input_ids[0].tolist(), given.labels[0].tolist())
        ours = trace(model, PairBatch.of([ids[0]], [ids[1]], target.start), Ops())["logits"].value
        shown = torch.tensor([[theirs.config.decoder_start_token_id, *ids[1][:-1]]])
        logits = theirs(given.input_ids, decoder_input_ids=shown).logits[0].detach()
        np.testing.assert_allclose(ours, logits, atol=1e-4, rtol=0)


def test_logits_are_those_of_transformers(published):
    assert_same_logits(*published)


@pytest.mark.parametrize(
    "changes",
    [
        {"activation_function": "relu", "separate": True},
        {"activation_function": "gelu", "scale_embedding": False},
        {"tie_word_embeddings": False},
    ],
    ids=str,
)
def test_logits_agree_in_the_other_layouts(tmp_path, changes):
    assert_same_logits(tmp_path / "model", *save_marian(tmp_path / "model", **changes))


@pytest.mark.parametrize("zipped", [True, False])
def test_weights_may_be_float16_in_pytorchs_own_file(tmp_path, monkeypatch, zipped):
    folder = tmp_path / "model"
    theirs, tokenizer = save_marian(folder)
    weights = {name: array.half() for name, array in theirs.state_dict().items()}
    save_pickled(folder, weights, zipped)
    theirs.load_state_dict({k: v for k, v in weights.items() if "embed_positions" not in k}, strict=False)
    assert_same_logits(folder, theirs, tokenizer)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert open_model(folder).model.shape.tied_output


def test_an_output_table_that_differs_is_kept_except_in_the_series_that_has_bad_ones(published, copy):
    _, tied, tokenizer = published
    weights = tied.state_dict()
    save_pickled(copy, weights | {"lm_head.weight": weights["lm_head.weight"].flip(0)})
    theirs = type(tied).from_pretrained(copy).eval()
    assert not torch.equal(theirs.lm_head.weight, tied.lm_head.weight)
    assert_same_logits(copy, theirs, tokenizer)

    config = json.loads((copy / "config.json").read_bytes())
    (copy / "config.json").write_text(
        json.dumps(config | {"_name_or_path": "Helsinki-NLP/opus-mt-tc-big-zh-en"})
    )
    assert_same_logits(copy, tied, tokenizer)


def test_a_weight_that_has_no_place_is_refused(published, copy):
    save_pickled(
        copy, published[1].state_dict() | {"model.encoder.layernorm_embedding.weight": torch.ones(64)}
    )
    with pytest.raises(InputError, match=r"no place for model\.encoder\.layernorm_embedding"):
        open_model(copy)


def test_a_model_too_large_for_the_memory_is_refused_before_its_weights_are_read(copy):
    config = json.loads((copy / "config.json").read_bytes())
    sizes = {"d_model": 2**16, "encoder_layers": 100}
    (copy / "config.json").write_text(json.dumps(config | sizes))
    (copy / "model.safetensors").unlink()
    with pytest.raises(InputError, match="too large for the memory"):
        open_model(copy)


def test_weights_may_be_bfloat16(tmp_path):
    theirs, tokenizer = save_marian(folder := tmp_path / "model")
    from safetensors.torch import load_file, save_file

    weights = {name: array.bfloat16() for name, array in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors")
    theirs.load_state_dict({k: v for k, v in weights.items() if "embed_positions" not in k}, strict=False)
    assert_same_logits(folder, theirs, tokenizer)
    save_file({name: array.char() for name, array in weights.items()}, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"quantised weights \(I8\)"):
        open_model(folder)


def exported_functions(trained, folder, monkeypatch):
    """`cut` and `join`, as the README of an export defines them."""
    monkeypatch.chdir(folder)
    exec(re.search(r"import re\n.*(?=engine =)", build_readme(trained), re.DOTALL)[0], names := {})
    return names["cut"], names["join"]


def test_byte_pieces_decode_and_keep_a_no_break_space(tmp_path, monkeypatch):
    _, tokenizer = save_marian(tmp_path / "model", exact=True)
    trained, text = open_model(tmp_path / "model"), "The café, oui\xa0!"
    writer, ids = trained.target_tokenizer, tokenizer(text_target=text).input_ids
    assert "<0xC3>" in (pieces := [*map(writer.piece, ids)])
    assert writer.encode(text) == ids
    assert writer.decode(ids) == tokenizer.decode(ids, skip_special_tokens=True) == text
    assert writer.decode(ids[: pieces.index("<0xC3>") + 1]) == "The caf"
    assert exported_functions(trained, tmp_path / "model", monkeypatch)[1](pieces[:-1]).strip() == text


# Two sentences, and what each tag makes of them. The "languages" are just different English.
TEXTS = [source for source, _ in PAIRS[:2]]
TAGGED = {tag: [target for _, target in PAIRS[n : n + 2]] for tag, n in (("fra", 2), ("cmn_Hant", 4))}


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    pairs = [(f">>{tag}<< {a}", b) for tag in TAGGED for a, b in zip(TEXTS, TAGGED[tag], strict=True)]
    folder = tmp_path_factory.mktemp("marian") / "opus-mt-zh-mul"
    save_marian(folder, steps=80, tags=[*TAGGED, "cmn_Hans", "deu"], pairs=pairs)
    return folder


def test_a_tag_holds_for_every_sentence_until_the_next_tag(multilingual):
    translator, (a, b) = Translator.load(multilingual), TEXTS
    for tag, (x, y) in TAGGED.items():
        assert translator.translate([f">>{tag}<< {a}{b}\n\n{b}", f">>{tag}<<"]) == [f"{x} {y}\n\n{y}", ""]
    (both,) = translator.translate([f">>fra<< {a}\n>>cmn_Hant<< {a}\n{b}"])
    assert both.split("\n") == [TAGGED["fra"][0], *TAGGED["cmn_Hant"]]
    with pytest.raises(InputError, match=r"no tag >>fr<<.* >>fra<<"):
        translator.translate([f">>fr<< {a}"])
    with pytest.warns(UserWarning, match="writes several languages"):
        translator.translate([a])


def test_the_api_offers_each_tags_language_and_adds_the_tag(multilingual):
    client = TestClient(create_app(multilingual), base_url="http://127.0.0.1:8000")

    def post(target, q=TEXTS[0] + TEXTS[1], **more):
        return client.post("/translate", json={"q": q, "source": "auto", "target": target} | more).json()

    listed = {language["code"]: language for language in client.get("/languages").json()}
    assert (listed["zh"]["targets"], listed["zh-Hant"]["name"]) == (
        ["de", "fr", "zh", "zh-Hant"], "Chinese (Traditional)",
    )  # fmt: skip
    french, chinese = (" ".join(texts) for texts in TAGGED.values())
    assert [post(code)["translatedText"] for code in ("fr", "zt", "zh-TW")] == [french, chinese, chinese]
    assert post("fr", f"<b>{TEXTS[1]}</b>", format="html")["translatedText"] == f"<b>{TAGGED['fra'][1]}</b>"
    assert post("de", f">>fra<< {TEXTS[0]}")["translatedText"] == TAGGED["fra"][0]
    assert "not supported" in post("es")["error"]


@pytest.mark.parametrize(
    ("heading", "flags", "tag"),
    [("", ["--from", "zh", "--to", "fr"], ">>fra<<"), ("zh\tde\n", [], ">>deu<<"), ("zh\tit\n", [], "")],
)
def test_fine_tuning_adds_the_tag_and_the_model_keeps_it(
    multilingual, whygrad, tmp_path, monkeypatch, heading, flags, tag
):
    pairs = zip(TEXTS, TAGGED["fra"], strict=True)
    (tmp_path / "pairs.tsv").write_text(heading + "".join(f"{a}\t{b}\n" for a, b in pairs), encoding="utf-8")
    code, _, messages = whygrad(
        "train", tmp_path / "pairs.tsv", "-o", tmp_path / "tuned", "--init-from", multilingual, *flags,
        "--steps", 1, "--threads", 1,
    )  # fmt: skip
    assert (code, (f"gets {tag}" if tag else "has no tag for it") in messages) == (0, True), messages
    tuned, original = open_model(tmp_path / "tuned"), open_model(multilingual).source_tokenizer
    ids = tuned.source_tokenizer.encode(TEXTS[0])
    assert ids == original.encode(f"{tag} {TEXTS[0]}")
    assert tuned.source_tokenizer.encode(other := f">>cmn_Hans<< {TEXTS[0]}") == original.encode(other)
    assert exported_functions(tuned, multilingual, monkeypatch)[0](TEXTS[0]) == [
        *map(original.piece, ids[:-1])
    ]


def test_greedy_output_is_that_of_transformers(published):
    folder, theirs, tokenizer = published
    translator, texts = Translator.load(folder), [text for text, _ in PAIRS[:20]]
    tokens, sources = (
        translator.target_tokenizer,
        [translator.source_tokenizer.encode(text) for text in texts],
    )
    ours = translator.decoder.search_batch(sources, [20] * len(texts), 1)
    generated = theirs.generate(
        **tokenizer(texts, return_tensors="pt", padding=True),
        max_new_tokens=20,
        bad_words_ids=[[tokens.start]],
    )
    assert [best.ids for (best,) in ours] == [
        [n for n in ids if n != tokens.start] for ids in generated.tolist()
    ]
    assert [tokens.decode(best.ids) for (best,) in ours] == tokenizer.batch_decode(
        generated, skip_special_tokens=True
    )
    # So the outputs that were compared are sentences, and not noise.
    assert translator.translate(texts[:8], beam=1) == [translation for _, translation in PAIRS[:8]]
    assert (translator.config.source_language, translator.config.target_language) == ("zh", "en")


def test_fine_tuning_learns_and_keeps_the_start_token_at_zero(published, whygrad, tmp_path):
    pairs = [*PAIRS[8:16], ("鱷魚", "A crocodile.")]
    (tmp_path / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), encoding="utf-8")
    code, _, messages = whygrad(
        "train", tmp_path / "pairs.tsv", "-o", tmp_path / "tuned", "--init-from", published[0],
        "--steps", 100, "--lr", 0.005, "--dropout", 0, "--threads", 1,
    )  # fmt: skip
    assert code == 0
    assert "become <unk>: 鱷魚" in messages
    tuned = Translator.load(tmp_path / "tuned")
    assert tuned.translate([text for text, _ in pairs[:8]]) == [text for _, text in pairs[:8]]
    assert not tuned.model.target_embedding.table.value[tuned.target_tokenizer.start].any()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("source.spm", None, "has no source.spm"),
        ("model.safetensors", None, "has no weights"),
        ("model.safetensors", b"version https://git-lfs", "not a whole OPUS-MT model"),
        ("target.spm", b"\xff\xff", "not a whole OPUS-MT model"),
        ("vocab.json", b'{"</s>": 0, "<unk>": 1}', r"of shape \[2, 64\]"),
        ("config.json", b'{"model_type": "bart"}', "is a bart model"),
        ("config.json", b"[]", "not a whole model"),
    ],
)
def test_a_damaged_or_other_model_is_refused_with_the_cause(copy, file, content, message):
    (copy / file).unlink() if content is None else (copy / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_model(copy)
