"""This module writes the numbered points that open the report of `whygrad why` on one answer of a model.

They say where the answer went wrong, which inputs and which parts of the model made it so (by ablation), which training
examples taught it, and what came of the *fix*: fine-tuning a copy of the model to unlearn the error.

A *case* is one input with the model's answer, and its *choice* is the one step of that answer to account for: a class,
a token, or a regression's prediction (an *amount*). Suppose that a translator answers "She is busy", and the user gives
"He is busy" as the `target`, the whole right answer. The choice is then the first token that differs: its `chosen` is
"She", and its `wanted` is "He". The choice's *value* is the probability of "She" (for a regression, the amount itself).
There is no `wanted` if no target was given, or if the answer is right. The user may also ask about a token at another
position (`has_named_position`), which has no `wanted` either.

A *cell* is the name of one number in the forward pass, such as "logits[0,5]".
"""

from dataclasses import dataclass, field

from whygrad.insight.render.examples import ExampleRow
from whygrad.insight.render.formulas import format_number
from whygrad.insight.why.attribution import Ablations, ablation_effect
from whygrad.insight.why.case import Alternative, Attribution, Case, Fault, LensReading
from whygrad.insight.why.unlearning import DROPPED_FILE, Fix
from whygrad.messages import CLAUSE_COMMA, SENTENCE_SPACE, Message, in_context, join

MIN_RELATIVE_EFFECT = 0.1  # An ablation matters if it removes more than this fraction of the probability.
MAX_CONTEXT_CHARACTERS = 30  # how much of the answer before the choice is quoted


@dataclass
class Evidence:
    """Everything that `why` found out about a case."""

    case: Case
    ablations: Ablations
    lens: list[LensReading]  # the logit lens: what the model would choose after each layer
    fault: Fault | None  # whether the model or beam search is to blame, if there was a search
    examples: list[ExampleRow] = field(default_factory=list)  # the most influential first
    data_notes: list[Message] = field(default_factory=list)  # sentences about the training data
    metric: Message | None = None  # what the task's score is called; None if the data is not at hand
    fix: Fix | None = None


def summarise(evidence: Evidence) -> list[Message]:
    """Return the numbered points. A point with nothing to say is left out."""
    case = evidence.case
    points = [
        _describe_choice(case, evidence.fault),
        _describe_inputs(case, evidence.ablations.inputs),
        [*_describe_lens(evidence.lens), *_describe_parts(case, evidence.ablations)],
        evidence.data_notes,
        _describe_fix(evidence.fix, evidence.metric) if evidence.fix and evidence.metric else [],
    ]
    paragraphs = [join(sentences, SENTENCE_SPACE) for sentences in points if sentences]
    return [join([number, paragraph], ". ") for number, paragraph in enumerate(paragraphs, 1)]


def format_value(case: Case, value: float) -> str:
    """Write an amount as a number, or a probability as a percentage: 42%, but 3.2% and 99.7% near the two ends."""
    if case.is_regression:
        return format_number(value, digits=4)
    if 0.095 <= value < 0.995:
        return f"{value:.0%}"
    if value >= 0.001:
        return f"{value:.1%}"
    return "<0.1%"


def quote(text: str) -> str:
    """Put a user's text in quotation marks, on one line, and with no backtick that a page would take for code."""
    return "“" + text.replace("\n", "↵").replace("`", "ˋ") + "”"


def _describe_choice(case: Case, fault: Fault | None) -> list[Message]:
    """Say what the model chose, what else it might have, and whether the model or the search is at fault."""
    choice = case.choice
    if case.is_regression:
        return [_describe_amount(case)]
    sentences = []
    if choice.wanted:
        sentences.append(_describe_wrong_choice(case, choice.wanted))
    else:
        # Where the user picked the token, the answer may still differ from the target at another one.
        if case.target and not case.has_named_position:
            sentences.append(Message("That is the right answer."))
        sentences.append(_describe_accepted_choice(case))
    if choice.rivals:
        rivals = [f"{quote(rival.name)} {format_value(case, rival.value)}" for rival in choice.rivals]
        sentences.append(Message("Also in the running: {rivals}.", rivals=join(rivals, CLAUSE_COMMA)))
    if fault:
        sentences.append(fault.evidence)
    return sentences


def _describe_amount(case: Case) -> Message:
    choice = case.choice
    if choice.wanted:
        return Message(
            "It answers {answer} (`{cell}`), where {right} is right.",
            answer=choice.chosen.name,
            cell=choice.cell,
            right=choice.wanted.name,
        )
    return Message("It answers {answer} (`{cell}`).", answer=choice.chosen.name, cell=choice.cell)


def _describe_wrong_choice(case: Case, wanted: Alternative) -> Message:
    choice = case.choice
    return Message(
        "It goes wrong {where}: it chose {chosen} ({probability}, `{cell}`) over {wanted} ({wanted_probability}).",
        where=_describe_position(choice.after),
        chosen=quote(choice.chosen.name),
        probability=format_value(case, choice.chosen.value),
        cell=choice.cell,
        wanted=quote(wanted.name),
        wanted_probability=format_value(case, wanted.value),
    )


def _describe_accepted_choice(case: Case) -> Message:
    """Describe a choice that is not known to be wrong."""
    choice = case.choice
    chosen = quote(choice.chosen.name)
    probability = format_value(case, choice.chosen.value)
    answer_so_far = choice.after
    if answer_so_far is None:  # The answer is a class, and not a text.
        return Message(
            "It chose {chosen} ({probability}, `{cell}`).",
            chosen=chosen,
            probability=probability,
            cell=choice.cell,
        )
    if case.has_named_position:
        return Message(
            "It chose {chosen} {where} ({probability}, `{cell}`).",
            chosen=chosen,
            where=_describe_position(answer_so_far),
            probability=probability,
            cell=choice.cell,
        )
    # With no error to point at and no token named, the choice is the answer's least probable token.
    return Message(
        "It is least sure of {chosen} {where} ({probability}, `{cell}`).",
        chosen=chosen,
        where=_describe_position(answer_so_far),
        probability=probability,
        cell=choice.cell,
    )


def _describe_position(answer_so_far: str | None) -> Message:
    """Say where in the answer the choice was made. `answer_so_far` is the text before it, or None for a class."""
    if answer_so_far is None:
        return in_context("position in an answer", "here")
    if not answer_so_far:
        return Message("at the start")
    if len(answer_so_far) > MAX_CONTEXT_CHARACTERS:
        answer_so_far = "…" + answer_so_far[-MAX_CONTEXT_CHARACTERS:]
    return Message("after {context}", context=quote(answer_so_far))


def _describe_inputs(case: Case, inputs: list[Attribution]) -> list[Message]:
    """Name the input whose ablation matters most, and the next one if that matters too."""
    if not inputs:
        return []
    first = inputs[0]
    before = format_value(case, case.choice.chosen.value)
    if not _matters(case, first):
        nearest = Message(
            "No one input decides it. {name} comes nearest (`{cell}`): without it, {before} becomes {after}.",
            name=quote(first.name),
            cell=first.cell,
            before=before,
            after=format_ablated_value(case, first),
        )
        return [nearest]
    sentences = [
        Message(
            "{name} pushed it there most (`{cell}`): without that, {before} becomes {after}.",
            name=quote(first.name),
            cell=first.cell,
            before=before,
            after=format_ablated_value(case, first),
        )
    ]
    if len(inputs) > 1 and _matters(case, inputs[1]):
        second = inputs[1]
        sentences.append(
            Message(
                "Then {name} ({after}, `{cell}`).",
                name=quote(second.name),
                after=format_ablated_value(case, second),
                cell=second.cell,
            )
        )
    return sentences


def _describe_lens(readings: list[LensReading]) -> list[Message]:
    """Say from which layer on the choice is the likeliest token, or else where it came closest."""
    if not readings:
        return []
    # The choice `leads` at a layer if it is the likeliest token there. It may not lead even at the last layer, since
    # beam search or sampling can choose a less likely token.
    if not readings[-1].leads:
        closest = max(readings, key=lambda reading: reading.probability)
        sentence = Message(
            "The choice does not end in the lead; it is likeliest after {layer} (`{cell}`).",
            layer=closest.name,
            cell=closest.cell,
        )
        return [sentence]
    last_behind = max((index for index, reading in enumerate(readings) if not reading.leads), default=-1)
    turning_point = readings[last_behind + 1]
    sentence = Message(
        "The choice takes the lead for good at {layer} (`{cell}`).",
        layer=turning_point.name,
        cell=turning_point.cell,
    )
    return [sentence]


def _describe_parts(case: Case, ablations: Ablations) -> list[Message]:
    """Name the part whose ablation matters most, and say what the strongest few do together."""
    if not ablations.parts:
        return []
    part = ablations.parts[0]
    if _matters(case, part):
        naming = Message("It rests most on {part}", part=part.name)
    else:
        naming = Message("No one part carries it. Nearest is {part}", part=part.name)
    sentences = [
        Message(
            "{naming} (`{cell}`): with that off, {before} becomes {after}.",
            naming=naming,
            cell=part.cell,
            before=format_value(case, case.choice.chosen.value),
            after=format_ablated_value(case, part),
        )
    ]
    if ablations.together_value is not None:  # The strongest few parts were also switched off all at once.
        sentences.append(
            Message(
                "With the first {count} off, {after}.",
                count=ablations.together_count,
                after=format_value(case, ablations.together_value),
            )
        )
    return sentences


def _describe_fix(fix: Fix, metric: Message) -> list[Message]:
    """Say what unlearning did to the case, to similar cases and to the model's score."""
    sentences = [_describe_new_answer(fix)]
    similar_case_count = len(fix.before.similar_has_error)
    if similar_case_count:
        sentences.append(
            Message(
                "Of {count} cases like it, {before} had the error and {after} still do.",
                count=similar_case_count,
                before=sum(fix.before.similar_has_error),
                after=sum(fix.after.similar_has_error),
            )
        )
    sentences.append(
        Message(
            "Elsewhere, {metric}: {before} → {after}. Your data is unchanged; "
            "{path} lists what was left out, to be reviewed.",
            metric=metric,
            before=format_number(fix.before.score, digits=3),
            after=format_number(fix.after.score, digits=3),
            path=fix.folder / DROPPED_FILE,
        )
    )
    return sentences


def _describe_new_answer(fix: Fix) -> Message:
    if fix.after.is_fixed:
        verdict = Message("The remedy works")
    else:
        verdict = Message("The remedy did not work")
    if fix.trained_on_correction:
        return Message(
            "{verdict}: after {steps} steps without {count:,} examples, with the correction added, "
            "it answers {answer}.",
            verdict=verdict,
            steps=fix.steps,
            count=len(fix.dropped),
            answer=quote(fix.after.answer),
        )
    return Message(
        "{verdict}: after {steps} steps without {count:,} examples, it answers {answer}.",
        verdict=verdict,
        steps=fix.steps,
        count=len(fix.dropped),
        answer=quote(fix.after.answer),
    )


def format_ablated_value(case: Case, attribution: Attribution) -> str:
    """Write the value that the choice had with this input or part ablated."""
    return format_value(case, attribution.ablated_value or 0.0)  # It is None only before ablation.


def _matters(case: Case, attribution: Attribution) -> bool:
    """Return whether ablating this input or part changed the choice's value enough to be named as a cause."""
    # A regression's prediction has no natural scale, so any change counts.
    threshold = 0 if case.is_regression else MIN_RELATIVE_EFFECT * case.choice.chosen.value
    return ablation_effect(case, attribution) > threshold
