"""This module runs the steps of `whygrad why`, which accounts for a *case*: one input with the model's answer.

Ablation finds the inputs and the parts of the model that the answer depends on. The logit lens shows after which
layer it is settled. Influence ranks the training examples that taught it. With `--fix`, a copy of the model then
*unlearns* the error by fine-tuning. The results are gathered in `Evidence`, and `Why` is the report of them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.errors import InputError
from whygrad.insight.render.examples import ExampleRow
from whygrad.insight.why.attribution import run_ablations
from whygrad.insight.why.case import Case, Examples
from whygrad.insight.why.influence import Ranking, rank_by_influence
from whygrad.insight.why.result import Why
from whygrad.insight.why.summary import Evidence
from whygrad.insight.why.unlearning import unlearn
from whygrad.messages import Language, Message

MAX_INFLUENTIAL_EXAMPLES = 50


@np.errstate(all="ignore")
def investigate(
    case: Case, data: Any, fix: Path | None, language: Language, model_flags: Sequence[str]
) -> Why:
    """Find out why the model gave the case's answer.

    `data` says where the training data is, if it has moved. If `fix` names a folder, a copy of the model unlearns the
    error and is saved there. `model_flags` are the command-line flags that load this model, for the commands that the
    report suggests.
    """
    ablations = run_ablations(case)
    # The fault says whether the model or beam search is to blame, if the answer came from a search.
    evidence = Evidence(case, ablations, lens=case.read_logit_lens(), fault=case.locate_fault())
    if rare_input := case.note_rare_input(ablations.inputs):
        evidence.data_notes.append(rare_input)

    try:
        examples = case.load_examples(data)
    except InputError as error:
        # The report can do without the training data, unless the user asked for something that needs it.
        if fix or data is not None:
            raise
        evidence.data_notes.append(Message("No example can be named. {reason}", reason=error.message))
    else:
        _add_training_data(evidence, examples, fix)
    return Why(evidence, language, model_flags)


def _add_training_data(evidence: Evidence, examples: Examples, fix: Path | None) -> None:
    """Add the examples that taught the answer to the evidence, and with `fix`, what came of unlearning it."""
    ranking = rank_by_influence(evidence.case, examples, evidence.ablations.inputs)
    evidence.examples = _list_influential(examples, ranking)
    evidence.metric = examples.metric
    # The harmful examples teach the error, and the helpful ones teach against it.
    harmful, helpful = examples.split_by_effect(ranking.indices, ranking.influence)

    if not examples.is_unchanged:
        changed = Message("This is not quite the data that it was trained on.")
        evidence.data_notes.insert(0, changed)
    evidence.data_notes += examples.describe_error(harmful)
    evidence.data_notes.append(_introduce_examples(examples, were_found=bool(evidence.examples)))

    if fix:
        evidence.fix = unlearn(evidence.case, examples, harmful, helpful, fix)


def _list_influential(examples: Examples, ranking: Ranking) -> list[ExampleRow]:
    """Describe the top examples that push towards the answer, each with its influence under the key "blame"."""
    indices = ranking.indices[:MAX_INFLUENTIAL_EXAMPLES].tolist()
    return [
        examples.describe(index) | {"blame": influence}
        for index, influence in zip(indices, ranking.influence.tolist(), strict=False)
        if influence > 0
    ]


def _introduce_examples(examples: Examples, were_found: bool) -> Message:
    if were_found:
        return Message(
            "Of its {count:,} {unit}, those below push it this way most.",
            count=examples.count,
            unit=examples.unit,
        )
    return Message("None of its {unit} that are like this one push it this way.", unit=examples.unit)
