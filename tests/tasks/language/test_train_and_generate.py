import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from language_models import FLAGS, SMALL, story
from short_runs import contents, stop_at

import whygrad as package
from whygrad import InputError, LanguageModel
from whygrad.backends.user_ops import UserOps
from whygrad.tasks.language import presets
from whygrad.tasks.language.settings import LanguageSettings
from whygrad.tasks.language.train import train_language_model

EXAMPLES = Path(__file__).parents[3] / "examples"
LINE = "(the cat|a tiger|that rat|小猫) (ate|treats|hates) (tea|the hat|鱼)\\."


def test_it_learns_to_write_the_storys_lines_far_past_its_context(learned):
    lines = (
        "the cat" + LanguageModel.load(learned).generate("the cat", 300, temperature=0.3, seed=0)
    ).splitlines()
    assert len(lines) > 10
    assert np.mean([bool(re.fullmatch(LINE, line)) for line in lines[:-1]]) > 0.7


def test_the_command_prints_what_python_gives_and_a_seed_decides_it(whygrad, learned):
    texts = [LanguageModel.load(learned).generate("小猫", 40, temperature=2, seed=seed) for seed in (1, 2)]
    command = "generate", "小猫", "-m", learned, "--max-tokens", 40, "--temperature", 2, "--seed", 1
    assert whygrad(*command) == (0, texts[0] + "\n", "")
    result = json.loads(whygrad(*command, "--json")[1])
    assert (result["text"], result["tokens"]) == (texts[0], 40) and texts[0] != texts[1]


def test_evaluate_scores_every_token_in_windows_that_do_not_overlap(whygrad, learned, save):
    model, text, total = LanguageModel.load(learned), story(6, seed=9), 0.0
    for first in range(0, len(text) - 1, 32):
        logits = model.logits(text[first : min(first + 32, len(text) - 1)]).astype(float)
        targets = model.vocabulary.encode(text[first + 1 : first + 33])
        total += (np.log(np.exp(logits).sum(axis=1)) - logits[range(len(targets)), targets]).sum()
    loss = total / (len(text) - 1)
    result = json.loads(whygrad("evaluate", save("a.txt", text), "-m", learned, "--json")[1])
    assert result == pytest.approx(
        {"loss": loss, "perplexity": math.exp(loss), "tokens": len(text) - 1}, rel=1e-5
    )


@pytest.mark.parametrize(
    "line, message",
    [
        (["generate", "", "-m", "MODEL"], "prompt is empty"),
        (["generate", "the cat " * 5, "-m", "MODEL"], "40 tokens, and this model's context holds 32"),
        (["generate", "a" * 100_000, "-m", "MODEL"], "100,000 characters"),
        (["generate", "a", "-m", "MODEL", "--chat"], "no chat template"),
        (["generate", "a", "-m", "MODEL", "--top-p", 2], "--top-p cannot be 2"),
        (["generate", "a", "-m", "bundled"], "is a translator"),
        (["translate", "a", "-m", "MODEL"], "for `whygrad generate`"),
        (["evaluate", "TEXT", "-m", "MODEL", "--beam", 2], "--beam is for a translator"),
        (["evaluate", "TEXT", "-m", "MODEL", "--context", 33], "from 1 to this model's 32"),
        (["train", "TEXT", "-o", "NEW"], "--preset llama"),
        (["train", "TEXT", "-o", "NEW", "--context", 8], "Add --preset llama"),
        (["train", "TEXT", "-o", "NEW", "--preset", "gtp"], "classic, gpt, llama"),
        (["train", "TEXT", "-o", "NEW", "--preset", "gpt", "--from", "zh"], "--from is for a translator"),
        (["train", "TEXT", "-o", "NEW", "--preset", "gpt", "--context", 9000], "too short for --context 9000"),
        (["train", "TEXT", "-o", "NEW", "--preset", "llama", "--heads", 4, "--kv-heads", 3], "one of 1, 2, 4"),
        (["train", "TEXT", "-o", "NEW", "--preset", "llama", "--width", 6, "--heads", 2], "even number"),
        (["train", "TEXT", "-o", "NEW", "--preset", "gpt", "--width", 99_968, "--layers", 99], "too large"),
        (["train", "TEXT", "-o", "NEW", "--init-from", "MODEL", "--width", 8], "leave out --width"),
        (["train", "TEXT", "-o", "NEW", "--init-from", "MODEL", "--context", 64], "32 tokens at most"),
        (["train", "TEXT", "-o", "MODEL", "--resume", "--context", 16], "began with --context 32"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_clear_message(whygrad, learned, tmp_path, line, message):
    names = {"MODEL": learned, "TEXT": learned.with_name("story.txt"), "NEW": tmp_path / "new"}
    code, output, said = whygrad(*(names.get(word, word) for word in line))
    assert (code, output) == (2, "")
    assert message in said
    assert not names["NEW"].exists()


def test_a_character_that_it_never_saw_is_reported(learned):
    with pytest.warns(UserWarning, match="no token for 1 of these 4 characters: 狗"):
        LanguageModel.load(learned).generate("the狗", 1)


@pytest.mark.parametrize("preset, tokens", [("gpt", "character"), ("llama", "subword")])
def test_a_run_that_is_stopped_and_resumed_saves_the_same_bytes(whygrad, tmp_path, save, preset, tokens):
    text, settings = (
        save("a.txt", story(100)),
        LanguageSettings(preset=preset, tokens=tokens, steps=20, dropout=0.2, **SMALL),
    )
    train_language_model(text, tmp_path / "whole", settings, threads=1)
    assert train_language_model(text, tmp_path / "parts", settings, threads=1, reporter=stop_at(7)).steps == 7
    other = whygrad("train", save("b.txt", story(101)), "-o", tmp_path / "parts", "--resume")
    assert other[0] == 2 and "began with another text" in other[2]
    result = json.loads(
        whygrad("train", text, "-o", tmp_path / "parts", "--resume", "--threads", 1, "--json")[1]
    )
    assert (result["resumed_from"], result["steps"]) == (7, 20)
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


@pytest.mark.parametrize("preset", ["gpt", "llama"])
def test_every_device_trains_alike_and_shows_samples(whygrad, tmp_path, save, preset):
    pytest.importorskip("torch")
    losses = []
    for device in "reference", "cpu", "torch-cpu":
        _, result, said = whygrad(
            "train", save("a.txt", story()), "-o", tmp_path / device, "--preset", preset, *FLAGS, "--steps", 2,
            "--dropout", 0.1, "--float32", "--device", device, "--json",
        )  # fmt: skip
        assert said.count("→") == 2
        losses.append(json.loads(result)["best"]["loss"])
    assert losses == pytest.approx(losses[:1] * 3, abs=1e-3)


def test_fine_tuning_starts_from_what_the_model_knew(learned):
    tuned = package.train(story(seed=1), init_from=learned, steps=2, progress=False)
    assert tuned.evaluate(story(30, 2)).loss == pytest.approx(
        LanguageModel.load(learned).evaluate(story(30, 2)).loss, rel=0.1
    )
    assert not np.array_equal(tuned.model.parameters.flat, LanguageModel.load(learned).model.parameters.flat)


def test_a_users_own_norm_trains_it_and_is_needed_to_open_it(tmp_path):
    ops = EXAMPLES / "rms_norm.py"
    package.train(story(), tmp_path / "m", preset="llama", steps=2, ops=ops, progress=False, **SMALL)
    with pytest.raises(InputError, match="your own rms_norm"):
        LanguageModel.load(tmp_path / "m")


def test_a_users_function_that_only_shares_a_new_name_is_refused_only_where_ours_is_needed(learned):
    def rotate(x):
        return x[:, ::-1], lambda dy: dy[:, ::-1]

    assert package.fit("xor", activation=rotate, epochs=2).result["epochs"] == 2
    with pytest.raises(InputError, match=r"must take \(x, positions, head_width, base\)"):
        LanguageModel.load(learned, ops=rotate)


def test_the_defaults_grow_with_the_text_and_the_time():
    def width(tokens, minutes):
        return presets.choose_shape(
            LanguageSettings(preset="llama", minutes=minutes), UserOps(), 70, tokens
        ).width

    assert width(10**4, 10) < width(10**6, 10) == 128 < width(10**7, 60)
    assert width(10**6, 0.5) < 128


@pytest.mark.parametrize(
    "path, value",
    [("layers", 10**9), ("heads", 0), ("heads", 3), ("context", "x"), ("activation", "nope"), ("ffn", 9)],
)
def test_an_edited_description_is_reported_as_damage(learned, tmp_path, path, value):
    file = shutil.copytree(learned, tmp_path / "m") / "model.json"
    description = json.loads(file.read_bytes())
    description["architecture"][path] = value
    file.write_text(json.dumps(description))
    with pytest.raises(InputError, match="is damaged"):
        LanguageModel.load(file.parent)
