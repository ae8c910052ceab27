"""This benchmark checks that whygrad computes what `transformers` does for published language models.

    python benchmarks/published_parity.py openai-community/gpt2 HuggingFaceTB/SmolLM2-135M-Instruct

In float32, it compares the logits and 40 greedy tokens on each of the tests' ten prompts. Then it compares the gradient
of every parameter, by the reference operations and by the kernels. docs/language-models.md has the figures.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from whygrad import LanguageModel
from whygrad.ops import Ops
from whygrad.tasks.language.settings import GenerationSettings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from language_models import PROMPTS, gradient_errors

GREEDY = GenerationSettings(max_tokens=40, temperature=0)


class PromptComparison(NamedTuple):
    """This is how closely the two libraries agree on one prompt."""

    has_same_tokens: bool  # in the prompt, and in what is generated after it
    logit_error: float  # the largest, over the prompt's tokens


def compare_on_prompt(model: LanguageModel, reference: Any, tokenizer: Any, prompt: str) -> PromptComparison:
    """Compare whygrad's model with the `reference` model and the tokenizer that `transformers` has loaded."""
    prompt_ids = model.prompt_ids(prompt)
    new_ids = list(model.following(prompt_ids, GREEDY))

    # One pass is enough. If the reference finds each new token likeliest after those before it, it would write them.
    with torch.no_grad():
        logits = reference(torch.tensor([prompt_ids + new_ids[:-1]])).logits[0].numpy()
    reference_new_ids = logits[len(prompt_ids) - 1 :].argmax(axis=1).tolist()

    has_same_tokens = prompt_ids == tokenizer(prompt).input_ids and new_ids == reference_new_ids
    logit_error = np.abs(model.logits(prompt) - logits[: len(prompt_ids)]).max()
    return PromptComparison(has_same_tokens, logit_error)


def compare_model(name: str) -> None:
    """Load the model with both libraries, and print one line on how far apart they are."""
    model = LanguageModel.load(name)
    model.vocabulary.stops = ()  # No token ends the text early.
    tokenizer = AutoTokenizer.from_pretrained(name)
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()

    comparisons = [compare_on_prompt(model, reference, tokenizer, prompt) for prompt in PROMPTS]
    logit_error = max(comparison.logit_error for comparison in comparisons)
    same_count = sum(comparison.has_same_tokens for comparison in comparisons)

    ids = model.prompt_ids(" ".join(PROMPTS))
    plain_error = max(gradient_errors(model, reference, ids, Ops()).values())
    kernel_error = max(gradient_errors(model, reference, ids, model.device.ops).values())
    print(
        f"{name}: logits within {logit_error:.1e}; the same tokens for {same_count} of {len(PROMPTS)} prompts; "
        f"gradients within {plain_error:.1e} by the reference and {kernel_error:.1e} by the kernels",
        flush=True,
    )


if __name__ == "__main__":
    for model_name in sys.argv[1:]:
        compare_model(model_name)
