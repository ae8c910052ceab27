"""--device, as a user meets it."""

import json
import sys

import numpy as np
import pytest

from whygrad.backends import open_device
from whygrad.data.corpora.corpus import read_corpus
from whygrad.errors import InputError
from whygrad.tasks.translation.models import open_model
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator
from whygrad.tasks.translation.translator import Translator

SMALL = {"width": 16, "heads": 2, "layers": 1, "steps": 4, "batch_tokens": 200, "dropout": 0.1}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def pairs():
    return read_corpus(["phrasebook"]).pairs[::50][:60]


@pytest.fixture
def corpus(tmp_path, pairs):
    path = tmp_path / "pairs.tsv"
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return path


@pytest.fixture(params=["train", "translate", "evaluate", "score"])
def command(request, corpus, phrasebook_model, tmp_path):
    if request.param == "train":
        return "train", corpus, "-o", tmp_path / "model", "--steps", 1, "--width", 16, "--layers", 1
    return request.param, "你好" if request.param == "translate" else corpus, "-m", phrasebook_model


def test_a_model_trained_on_the_cpu_gives_the_same_results_on_torch(torch, whygrad, phrasebook_model, corpus):
    def on(device, *command):
        code, output, _ = whygrad(*command, "-m", phrasebook_model, "--device", device)
        assert code == 0
        return output

    for command in ("translate", "我喜欢猫。", "他姐姐下午在哪儿吃饭？"), ("evaluate", corpus, "--beam", 1):
        assert on("torch-cpu", *command) == on("cpu", *command)
    scores = [json.loads(on(device, "score", corpus, "--json"))["scores"] for device in ("torch-cpu", "cpu")]
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_bfloat16_products_change_few_translations(torch, phrasebook_model, pairs):
    from whygrad.backends.gpu.device import torch_device

    exact = Translator.load(phrasebook_model)
    rough = Translator(*open_model(phrasebook_model), device=torch_device("cpu", torch.bfloat16))
    sources = [source for source, _ in pairs[:20]]
    assert sum(a == b for a, b in zip(exact.translate(sources), rough.translate(sources), strict=True)) >= 16
    np.testing.assert_allclose(rough.score(pairs), exact.score(pairs), atol=0.2, rtol=0.05)


def cramped(torch, rows):
    """A GPU with room for so many rows."""
    device = open_device("torch-cpu")
    embed = device.ops.embed

    def embed_if_there_is_room(ids, table):
        if len(ids) > rows:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return embed(ids, table)

    device.ops.embed = embed_if_there_is_room
    return device


def test_a_batch_that_does_not_fit_is_done_in_passes_and_the_model_opens_on_the_cpu(
    torch, corpus, tmp_path, pairs
):
    settings, valid = TranslationSettings(**SMALL), pairs[:2]
    tight = cramped(torch, 100)
    losses = [
        train_translator(str(corpus), tmp_path / name, settings, device=device, threads=1).loss
        for name, device in (("a", "cpu"), ("b", tight))
    ]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    np.testing.assert_allclose(*(Translator.load(tmp_path / name).score(valid) for name in "ab"), rtol=1e-2)


def test_a_gpu_too_small_for_one_sentence_is_explained(torch, corpus, tmp_path, phrasebook_model):
    with pytest.raises(InputError, match=r"too little free memory.*--preset"):
        train_translator(
            str(corpus), tmp_path / "model", TranslationSettings(**SMALL), device=cramped(torch, 3)
        )
    with pytest.raises(InputError, match=r"too little free memory.*`batch`"):
        Translator(*open_model(phrasebook_model), device=cramped(torch, 1)).translate(["我喜欢猫。"])


def test_a_missing_extra_is_explained(whygrad, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "torch", None)
    code, _, message = whygrad(*command, "--device", "cuda")
    assert code == 2
    assert 'pip install ".[torch]"' in message


@pytest.fixture
def gpus(torch, monkeypatch):
    def pretend(count, built=True, bfloat16=True):
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "set_device", lambda number: None)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bfloat16)

    return pretend


@pytest.mark.parametrize(("built", "mend"), [(False, "CUDA build of PyTorch"), (True, "nvidia-smi")])
def test_a_missing_gpu_is_explained(whygrad, gpus, command, built, mend):
    gpus(0, built)
    code, _, message = whygrad(*command, "--device", "cuda")
    assert code == 2
    assert mend in message


def test_each_process_takes_its_own_gpu_and_an_old_one_works_in_float32(torch, gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    for bfloat16 in (True, False):
        gpus(2, bfloat16=bfloat16)
        device = open_device("cuda")
        assert (device.name, device.ops.dtype) == ("cuda:1", torch.bfloat16 if bfloat16 else torch.float32)
    gpus(1)
    with pytest.raises(InputError, match="--nproc-per-node 1"):
        open_device("cuda")


def test_an_unknown_device_is_refused_with_the_choices():
    with pytest.raises(InputError, match="reference, cpu, cuda or torch-cpu"):
        open_device("gpu")
