"""This benchmark checks that whygrad computes what `transformers` does for a full-size OPUS-MT (Marian) model.

    python benchmarks/marian_parity.py FOLDER

FOLDER is named as on the Hugging Face hub, such as opus-mt-zh-en, and holds that model's config and tokenizers. The
weights are random. The tests' stand-in for the hub serves them as an old pytorch_model.bin, and whygrad loads them in a
process without PyTorch: once by downloading, and once offline from its cache. The logits and the greedy translations
are compared. docs/published.md has the figures.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
import transformers
from timing import run_python

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from marian_models import save_pickled
from stand_in_hub import running_hub

TEXTS = ["我们的老师昨天在图书馆丢了钥匙。", "Le train part à 8 h 30, n'est-ce pas ?", "GPT 4？😀"]
NEW_TOKENS = 12
WEIGHT_NOISE = 0.04  # a standard deviation

# This program translates greedily, saves the logits of what it wrote, and prints the translations.
WHYGRAD_PROGRAM = """
import json
import sys

sys.modules["torch"] = None  # Now any import of PyTorch fails.

import numpy as np
from whygrad import Translator
from whygrad.core.run import Run
from whygrad.models.pairs import PairBatch

source_language, target_language, texts, new_tokens, logits_path = json.loads(sys.argv[1])
translator = Translator.load("opus-mt", source=source_language, target=target_language)
sources = [translator.source_tokenizer.encode(text) for text in texts]
hypotheses = translator.decoder.search_batch(sources, [new_tokens] * len(texts), 1)
targets = [best.ids for (best,) in hypotheses]

model = translator.model
run = Run(translator.device.ops)
batch = PairBatch.of(sources, targets, translator.target_tokenizer.start)
memory, _ = model.encode(batch.source_ids, batch.source, run)
decoded, _ = model.decode(batch.input_ids, memory, batch.target, batch.target, batch.source, run)
logits, _ = run.ops.linear(decoded, model.output_weight.value, model.output_bias.value)
np.save(logits_path, logits)
print(json.dumps([translator.target_tokenizer.decode(ids) for ids in targets]))
"""


class GreedyOutput(NamedTuple):
    """This is what one library made of `TEXTS`."""

    translations: list[str]
    logits: np.ndarray  # [the tokens of all the translations, vocabulary]


def create_random_model(folder: Path) -> transformers.MarianMTModel:
    """Return a model of the folder's config. Biases and gains are random too, so that no two can be confused."""
    torch.manual_seed(0)
    model = transformers.MarianMTModel(transformers.MarianConfig.from_pretrained(folder)).eval()
    for name, tensor in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
        if "embed_positions" not in name:
            tensor.data += WEIGHT_NOISE * torch.randn_like(tensor)
    model.model.shared.weight.data[model.config.pad_token_id] = 0
    return model


def translate_with_transformers(model: transformers.MarianMTModel, folder: Path) -> GreedyOutput:
    """Translate each text greedily, and then compute the logits of that translation in one pass."""
    tokenizer = transformers.MarianTokenizer.from_pretrained(folder)
    translations = []
    logits = []
    for text in TEXTS:
        source_ids = tokenizer([text], return_tensors="pt").input_ids
        target_ids = model.generate(
            source_ids,
            max_new_tokens=NEW_TOKENS,
            num_beams=1,
            forced_eos_token_id=None,
            bad_words_ids=[[model.config.pad_token_id]],
        )
        translations.append(tokenizer.decode(target_ids[0], skip_special_tokens=True))
        output = model(source_ids, decoder_input_ids=target_ids[:, :-1])
        logits.append(output.logits[0].detach().numpy())
    return GreedyOutput(translations, np.concatenate(logits))


def translate_with_whygrad(model_name: str, offline: bool, scratch: Path) -> GreedyOutput:
    """Run `WHYGRAD_PROGRAM` on the languages that end the model's name."""
    *_, source_language, target_language = model_name.split("-")
    logits_path = scratch / "logits.npy"
    request = json.dumps([source_language, target_language, TEXTS, NEW_TOKENS, str(logits_path)])
    environment = os.environ | {"HF_HUB_OFFLINE": "1" if offline else "0"}
    output = run_python(["-c", WHYGRAD_PROGRAM, request], environment)
    return GreedyOutput(json.loads(output), np.load(logits_path))


def compare_libraries(published_folder: Path, scratch: Path) -> None:
    """Add random weights to a copy of the folder, and print how far whygrad is from `transformers` on it."""
    folder = scratch / "model"
    folder.mkdir()
    for file in published_folder.iterdir():
        shutil.copyfile(file, folder / file.name)
    model = create_random_model(folder)
    save_pickled(folder, model.state_dict(), zipped=False)
    expected = translate_with_transformers(model, folder)

    with pytest.MonkeyPatch.context() as patch, running_hub(patch, scratch / "cache") as hub:
        hub.models[f"Helsinki-NLP/{published_folder.name}"] = folder
        for label in ("downloaded", "offline"):
            actual = translate_with_whygrad(
                published_folder.name, offline=label == "offline", scratch=scratch
            )
            both = zip(actual.translations, expected.translations, strict=True)
            same_count = sum(first == second for first, second in both)
            error = np.abs(actual.logits - expected.logits).max()
            print(
                f"{label}: logits within {error:.1e}; {same_count} of {len(TEXTS)} greedy texts are the same"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare_libraries(arguments.folder, Path(scratch))


if __name__ == "__main__":
    main()
