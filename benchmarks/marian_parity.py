"""Hold a full-size OPUS-MT model to `transformers`: python benchmarks/marian_parity.py FOLDER

FOLDER is named as on the hub, such as opus-mt-zh-en, and holds that model's config and tokenizers. The weights are
random, and are served from a stand-in hub as an old pytorch_model.bin. whygrad runs in a process without PyTorch.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from marian_models import save_pickled
from stand_in_hub import running_hub

TEXTS = ["我们的老师昨天在图书馆丢了钥匙。", "Le train part à 8 h 30, n'est-ce pas ?", "GPT 4？😀"]
NEW_TOKENS = 12
OUR_SIDE = """
import json, sys
sys.modules["torch"] = None
import numpy as np
from whygrad import Translator
from whygrad.core.run import Run
from whygrad.models.pairs import PairBatch

source, target, texts, count, file = json.loads(sys.argv[1])
translator = Translator.load("opus-mt", source=source, target=target)
model, run = translator.model, Run(translator.device.ops)
sources = [translator.source_tokenizer.encode(text) for text in texts]
written = [best.ids for (best,) in translator.hypotheses(sources, [count] * len(texts), 1)]
batch = PairBatch.of(sources, written, translator.target_tokenizer.start)
memory = model.encode(batch.source_ids, batch.source, run)[0]
decoded = model.decode(batch.input_ids, memory, batch.target, batch.target, batch.source, run)[0]
np.save(file, run.ops.linear(decoded, model.output_weight.value, model.output_bias.value)[0])
print(json.dumps([translator.target_tokenizer.decode(ids) for ids in written]))
"""


def random_model(folder: Path) -> transformers.MarianMTModel:
    torch.manual_seed(0)
    model = transformers.MarianMTModel(transformers.MarianConfig.from_pretrained(folder)).eval()
    for name, array in [*model.named_parameters(), ("bias", model.final_logits_bias)]:
        if "embed_positions" not in name:  # Biases and gains too, so that none can be mistaken for another.
            array.data += 0.04 * torch.randn_like(array)
    model.model.shared.weight.data[model.config.pad_token_id] = 0
    return model


def their_answers(model: transformers.MarianMTModel, folder: Path) -> tuple[list[str], np.ndarray]:
    tokenizer = transformers.MarianTokenizer.from_pretrained(folder)
    greedy = {"num_beams": 1, "forced_eos_token_id": None, "bad_words_ids": [[model.config.pad_token_id]]}
    texts = []
    logits = []
    for text in TEXTS:
        source = tokenizer([text], return_tensors="pt").input_ids
        written = model.generate(source, max_new_tokens=NEW_TOKENS, **greedy)
        texts.append(tokenizer.decode(written[0], skip_special_tokens=True))
        logits.append(model(source, decoder_input_ids=written[:, :-1]).logits[0].detach().numpy())
    return texts, np.concatenate(logits)


def main(published: Path, scratch: Path) -> None:
    folder = scratch / "model"
    folder.mkdir()
    for file in published.iterdir():
        shutil.copyfile(file, folder / file.name)
    model = random_model(folder)
    save_pickled(folder, model.state_dict(), zipped=False)
    texts, logits = their_answers(model, folder)

    job = json.dumps([*published.name.split("-")[-2:], TEXTS, NEW_TOKENS, str(scratch / "logits.npy")])
    with pytest.MonkeyPatch.context() as patch, running_hub(patch, scratch / "cache") as hub:
        hub.models[f"Helsinki-NLP/{published.name}"] = folder
        for name, offline in ("downloaded", "0"), ("offline", "1"):
            environment = os.environ | {"HF_HUB_OFFLINE": offline}
            output = subprocess.check_output([sys.executable, "-c", OUR_SIDE, job], env=environment)
            same = sum(ours == theirs for ours, theirs in zip(json.loads(output), texts, strict=True))
            gap = np.abs(np.load(scratch / "logits.npy") - logits).max()
            print(f"{name}: logits within {gap:.1e}; {same} of {len(texts)} greedy texts are the same")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
