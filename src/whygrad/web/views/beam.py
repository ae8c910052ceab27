"""This module works out the page about a translator's beam search, in the browser interface of `whygrad serve`.

It lists the hypotheses that the beam holds at each step, and writes out the formulas by which they are ranked. An
*explanation* holds the *trace* of one sentence: every array of the model's forward pass, by name. A *cell* is one
number of those, and a *working* is the arithmetic behind it, as blocks of prose and equations. A *piece* is a token's
text.
"""

import math

from whygrad.decoding.beam_search import Hypothesis
from whygrad.insight.explain.cells import Working
from whygrad.insight.render.blocks import Block, Equations, Paragraph
from whygrad.messages import Message
from whygrad.ops.terms.formula import Formula, call, constant, total
from whygrad.tasks.translation.explanation import MAX_EXPLAINED_TOKENS, SentenceExplanation
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.web.server.replies import Json
from whygrad.web.views.cells import cell_operand

LISTED_GUESSES = 3  # the number of likeliest next tokens that are listed at each position


def replay_beam_search(translator: Translator, sentence: str, winner_ids: list[int]) -> Json:
    """Return the hypotheses that the beam holds after each step, and the finished ones.

    The search keeps no record of its steps. But what it holds after n steps is what it returns when it is cut off at
    n tokens, so the sentence is searched once for each length, all in one batch.

    `winner_ids` are the tokens of the final translation, whose path the page marks.
    """
    source_ids = translator.source_tokenizer.encode(sentence)
    # `config.cap` is the most tokens that the translation of a source of this length may have.
    max_length = min(translator.config.cap(len(source_ids)), MAX_EXPLAINED_TOKENS - 1)
    # `BEAM` is the width of the beam.
    (finished,) = translator.decoder.search_batch([source_ids], [max_length], BEAM)
    longest = max((len(hypothesis.ids) for hypothesis in finished), default=0)
    lengths = list(range(1, longest + 1))
    beams = translator.decoder.search_batch([source_ids] * len(lengths), lengths, BEAM) if lengths else []

    steps = []
    for length, beam in zip(lengths, beams, strict=True):
        # A shorter hypothesis ended at an earlier step.
        extended = [hypothesis for hypothesis in beam if len(hypothesis.ids) == length]
        extended.sort(key=lambda hypothesis: -hypothesis.log_probability)
        steps.append([_describe_hypothesis(translator, hypothesis, winner_ids) for hypothesis in extended])
    ends = [_describe_hypothesis(translator, hypothesis, winner_ids) for hypothesis in finished]
    return {"steps": steps, "ends": ends}


def list_next_tokens(explanation: SentenceExplanation) -> list[Json]:
    """For each token that the decoder reads, return the translation's next token, and the model's likeliest ones."""
    if "logits" not in explanation.trace:  # A user's own loss operation may never compute the logits.
        return []
    positions = zip(
        explanation.shown.pieces,  # the decoder's input
        explanation.target.ids,  # the token that follows each of those
        explanation.target.pieces,
        explanation.trace["probabilities"].value,
        explanation.guesses,
        strict=False,
    )
    return [
        {
            "after": piece_read,
            "comes": [next_id, next_piece, float(probabilities[next_id])],
            "likeliest": guesses[:LISTED_GUESSES],  # each as [id, piece, probability] too
        }
        for piece_read, next_id, next_piece, probabilities, guesses in positions
    ]


def work_out_beam_score(explanation: SentenceExplanation, working: Working) -> list[Block]:
    """Return blocks to add to a working, if its cell is the probability of one of the traced translation's tokens.

    They sum the log-probability up to that token. For the end token they also give the score by which finished
    hypotheses are ranked: ln P / n^α, for a length n and the length penalty's exponent α.
    """
    if working.cell.name != "probabilities":
        return []
    row, token = working.cell.at
    ids = explanation.target.ids
    if token != ids[row]:  # The translation has another token at this position.
        return []
    length = row + 1
    probabilities = [
        cell_operand(explanation, "p", "probabilities", row=step, column=ids[step]) for step in range(length)
    ]
    log_probability = total(_logarithm(probability) for probability in probabilities).named("ln P")
    about_sum = Message("The beam adds up the logarithms of the probabilities so far:")
    blocks: list[Block] = [Paragraph(about_sum), Equations([log_probability])]
    if token != explanation.translator.target_tokenizer.end:
        return blocks

    alpha = constant("α", explanation.translator.config.length_penalty)
    # `call` makes a formula from a function's name, its result and its arguments.
    length_penalty = call("^", length**alpha.value, constant("n", length), alpha)
    score = (log_probability / length_penalty).named("score")
    about_score = Message("Finished candidates are ranked by that over their length n:")
    return [*blocks, Paragraph(about_score), Equations([score])]


def _logarithm(probability: Formula) -> Formula:
    value = math.log(probability.value) if probability.value > 0 else -math.inf
    return call("ln", value, probability)


def _describe_hypothesis(translator: Translator, hypothesis: Hypothesis, winner_ids: list[int]) -> Json:
    ids = hypothesis.ids
    return {
        "ids": ids,
        "piece": translator.target_tokenizer.piece(ids[-1]),
        "text": translator.target_tokenizer.decode(ids).strip(),
        "wins": ids == winner_ids[: len(ids)],  # whether the final translation starts with it
        "total": hypothesis.log_probability,
        "score": hypothesis.score,
    }
