"""Random models in Hugging Face's layout, against `transformers`; and with CI set, the real ones from the hub."""

import json
import os
import shutil

import numpy as np
import pytest
from language_models import PROMPTS, gradient_errors, story, their_model, write_tokenizer
from marian_models import save_pickled
from miniatures import HEAD_WIDTH

import whygrad as package
from whygrad import InputError, LanguageModel
from whygrad.ops import Ops

in_ci = pytest.mark.skipif(not os.environ.get("CI"), reason="it downloads models, so it runs only with CI=1")


def their_logits(theirs, ids):
    import torch

    with torch.no_grad():
        return theirs(torch.tensor([ids])).logits[0].numpy()


@pytest.mark.parametrize(
    "family, settings",
    [
        ("gpt2", {}),
        ("gpt2", {"layer_norm_epsilon": 0.01, "n_inner": 40, "activation_function": "relu"}),
        ("llama", {"rope_theta": 50.0, "rms_norm_eps": 0.01, "tie_word_embeddings": True}),
        ("llama", {"hidden_size": 24, "head_dim": HEAD_WIDTH, "attention_bias": True, "mlp_bias": True}),
    ],
)  # fmt: skip
def test_logits_and_gradients_are_those_of_transformers(tmp_path, family, settings):
    theirs, text = their_model(tmp_path, family, **settings), story(7)
    ours = LanguageModel.load(tmp_path)
    ids = ours.prompt_ids(text)
    np.testing.assert_allclose(ours.logits(text), their_logits(theirs, ids), atol=1e-4)
    for ops in Ops(), ours.device.ops:
        assert max(gradient_errors(ours, theirs, ids, ops).values()) < 1e-3


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return folder, their_model(folder, "llama")


@pytest.fixture
def copy(llama, tmp_path):
    return shutil.copytree(llama[0], tmp_path / "copy")


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def test_shards_in_bfloat16_and_the_older_tokenizer_files_open(llama, tmp_path):
    import copy

    rounded = copy.deepcopy(llama[1]).bfloat16()
    rounded.save_pretrained(tmp_path, max_shard_size="20KB")
    write_tokenizer(tmp_path).save_model(str(tmp_path))
    (tmp_path / "tokenizer.json").unlink()
    ours, wanted = LanguageModel.load(tmp_path), LanguageModel.load(llama[0])
    assert ours.prompt_ids("the 猫<|endoftext|>") == wanted.prompt_ids("the 猫<|endoftext|>")
    for name, array in wanted.model.parameters.arrays().items():
        np.testing.assert_allclose(ours.model.parameters[name].value, array, rtol=2**-8)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("differs", [False, True])
def test_an_output_layer_that_the_config_calls_tied_is_kept_if_it_differs(tmp_path, family, differs):
    tied = their_model(tmp_path, family, tie_word_embeddings=True)
    weights = tied.state_dict()
    if differs:
        weights["lm_head.weight"] = weights["lm_head.weight"].flip(0)
    save_pickled(tmp_path, weights)
    ours, theirs = LanguageModel.load(tmp_path), type(tied).from_pretrained(tmp_path).eval()
    assert ours.model.shape.tied_output != differs
    np.testing.assert_allclose(
        ours.logits("the cat"), their_logits(theirs, ours.prompt_ids("the cat")), atol=1e-4
    )


def test_a_chat_template_gives_the_text_that_transformers_does(copy):
    import transformers

    template = (
        "{{ bos_token }}{% if tools is not none %}TOOLS{% endif %}{% if documents is not none %}PAGES{% endif %}\n"
        "{% for m in messages %}\n  {% generation %}{{ m | tojson }}{% endgeneration %}\n"
        "{{ m | tojson(indent=1) }}{% endfor %}"
    )
    about = {"chat_template": template, "tokenizer_class": "PreTrainedTokenizerFast"}
    (copy / "tokenizer_config.json").write_text(json.dumps(about))
    (copy / "special_tokens_map.json").write_text(json.dumps({"bos_token": {"content": "<|endoftext|>"}}))
    asked = [{"role": "user", "content": "<猫> & 'rat'"}]
    theirs = transformers.AutoTokenizer.from_pretrained(copy).apply_chat_template(asked, tokenize=False)
    assert theirs.startswith('<|endoftext|>{"role": "user", "content": "<猫>')
    assert LanguageModel.load(copy).vocabulary.chat(asked) == theirs


def test_end_tokens_that_fail_to_download_are_an_error(hub, llama):
    hub.models["someone/llama"] = llama[0]
    hub.broken["generation_config.json"] = 400
    with pytest.raises(InputError, match=r"generation_config\.json of someone/llama could not be downloaded"):
        LanguageModel.load("someone/llama")


def test_fine_tuning_keeps_the_tokenizer_and_the_template(whygrad, llama, tmp_path, save):
    text = save("a.txt", story())
    assert (
        whygrad("train", text, "--init-from", llama[0], "-o", tmp_path / "m", "--steps", 5, "--lr", 0.01)[0]
        == 0
    )
    before, after = LanguageModel.load(llama[0]), LanguageModel.load(tmp_path / "m")
    assert after.evaluate(story(20, 1)).loss < before.evaluate(story(20, 1)).loss - 0.3
    assert after.prompt_ids("猫?", chat=True) == before.vocabulary.encode("[user]猫?<|endoftext|>[answer]")


def test_writing_ends_before_the_end_token(copy):
    ours = LanguageModel.load(copy)
    edit(copy / "generation_config.json", eos_token_id=[7, int(ours.logits("the cat")[-1].argmax())])
    assert ours.generate("the cat", 5, temperature=0)
    assert LanguageModel.load(copy).generate("the cat", 5, temperature=0) == ""


def test_a_template_cannot_reach_pythons_objects(copy):
    (copy / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(InputError, match=r"chat template failed.*unsafe"):
        LanguageModel.load(copy).generate("a", chat=True)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"rope_scaling": {"rope_type": "yarn", "factor": 4}}, "rope_scaling"),
        ({"rope_parameters": {"rope_type": "llama3"}}, "rope_parameters"),
        ({"hidden_act": "relu2"}, 'hidden_act = "relu2"'),
        ({"attention_bias": True}, "attention_bias"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"auto_map": {"AutoModel": "theirs.Model"}}, "runs code of its own"),
        ({"model_type": "qwen2"}, 'model_type = "qwen2"'),
        ({"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        (
            {"hidden_size": 65_536, "intermediate_size": 262_144, "num_hidden_layers": 200},
            "too large for the memory",
        ),
        ({"num_attention_heads": 0}, "not a whole language model"),
    ],
)
def test_what_we_cannot_run_is_refused_by_name_from_the_config_alone(
    whygrad, llama, tmp_path, changes, message
):
    edit(shutil.copy(llama[0] / "config.json", tmp_path / "config.json"), **changes)
    for command in "generate", "explain":
        code, _, said = whygrad(command, "a", "-m", tmp_path)
        assert code == 2 and message in said


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"half"), "not a whole language model"),
        (lambda folder: (folder / "tokenizer.json").write_text("{"), "tokenizer cannot be read"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: edit(folder / "config.json", num_hidden_layers=3), "no weights for layer.2"),
        (lambda folder: edit(folder / "config.json", num_hidden_layers=1), "no place for model.layers.1"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(copy, damage, message):
    damage(copy)
    with pytest.raises(InputError, match=message):
        LanguageModel.load(copy)


def test_the_doctor_examines_a_model_that_has_no_text(llama):
    assert package.diagnose(llama[0]).healthy
    peeking = {"mask": lambda scores, allowed: (scores + 0, lambda dy: dy)}
    assert package.diagnose(llama[0], ops=peeking).findings[0].cause == "future-leak"


@in_ci
@pytest.mark.parametrize(
    "name", ["distilbert/distilgpt2", "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_a_real_model_agrees_with_transformers(name):
    """benchmarks/published_parity.py does the same with more prompts and longer texts."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    ours = LanguageModel.load(name)
    cutter = transformers.AutoTokenizer.from_pretrained(name)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    assert [ours.prompt_ids(prompt) for prompt in PROMPTS] == cutter(PROMPTS).input_ids
    ids = ours.prompt_ids(text := " ".join(PROMPTS))
    np.testing.assert_allclose(ours.logits(text), their_logits(theirs, ids), atol=1e-3, rtol=0)
    assert max(gradient_errors(ours, theirs, ids[:20], ours.device.ops).values()) < 1e-3
    ids = ours.prompt_ids(PROMPTS[5])
    written = theirs.generate(torch.tensor([ids]), max_new_tokens=12, do_sample=False)[0, len(ids) :]
    assert ours.generate(PROMPTS[5], 12, temperature=0) == cutter.decode(written, skip_special_tokens=True)
    if cutter.chat_template:
        asked = [{"role": "user", "content": "你好 🙂"}]
        assert ours.vocabulary.chat(asked) == cutter.apply_chat_template(
            asked, tokenize=False, add_generation_prompt=True
        )
