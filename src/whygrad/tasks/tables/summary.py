"""This module describes a `Predictor` to a person: in one line for `repr`, and as a card for Jupyter."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whygrad.insight.render import model_card
from whygrad.insight.render.blocks import Block, Paragraph
from whygrad.insight.render.network_diagram import LayerWeights, can_be_drawn
from whygrad.messages import SEMICOLON, Message, join
from whygrad.models.mlp import MLP
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.wording import format_widths, list_names

if TYPE_CHECKING:
    from whygrad.tasks.tables.predictor import Predictor


def describe_in_one_line(predictor: "Predictor") -> str:
    """Return the target, the architecture, and the score on the holdout or else on the training rows."""
    targets = list_names([column.name for column in predictor.targets])
    line = f"Predictor of {targets}: {_describe_architecture(predictor)}"
    scores = _describe_scores(predictor)
    if scores:
        line += f", {scores[-1]}"
    return f"<{line}>"


def draw_card(predictor: "Predictor") -> str:
    """Return HTML with the task, the scores and the learning curve, and a drawing of the neurons if they are few."""
    blocks: list[Block] = [Paragraph(_describe_task(predictor))]
    scores = _describe_scores(predictor)
    if scores:
        blocks.append(Paragraph(Message("It has {scores}.", scores=join(scores, SEMICOLON))))
    if predictor.curve:
        blocks.append(predictor.curves())

    title = _describe_architecture(predictor)
    model = predictor.mlp
    if not (isinstance(model, MLP) and can_be_drawn(model.widths)):
        return model_card.draw_card(title, [*blocks, model_card.list_parts(model.parameters)])
    layers = [LayerWeights(layer.weight.value, layer.bias.value, layer.activation) for layer in model.layers]
    input_labels = [name for column in predictor.inputs for name in column.names]
    output_labels = [label for column in predictor.targets for label in _label_outputs(column)]
    return model_card.draw_card(title, blocks, layers, input_labels, output_labels)


def _label_outputs(target: Column) -> Sequence[str]:
    """Return a label for each output neuron of a target. A binary target's one neuron is its second class."""
    if target.form == "number":
        return target.names
    if target.form == "binary":
        return target.categories[1:]
    return target.categories


def _describe_architecture(predictor: "Predictor") -> str:
    """Return text such as "MLP 2-8-1 (tanh, sigmoid)"."""
    name = predictor.recipe.model_class or "MLP"  # The training settings may name a class of the user's own.
    activations = ", ".join(dict.fromkeys(predictor.mlp.activations))
    return f"{name} {format_widths(predictor.mlp)} ({activations})"


def _describe_task(predictor: "Predictor") -> Message:
    inputs = list_names([column.name for column in predictor.inputs])
    targets = list_names([column.name for column in predictor.targets])
    classes = list_names(predictor.targets[0].categories)
    if not classes:
        return Message("From {inputs} to {targets}.", inputs=inputs, targets=targets)
    return Message(
        "From {inputs} to {targets}, one of {classes}.", inputs=inputs, targets=targets, classes=classes
    )


def _describe_scores(predictor: "Predictor") -> list[Message]:
    """Return a phrase for the score on the training rows and one for the holdout's, if each was recorded."""

    def name_score(score: float) -> str:
        if predictor.targets[0].categories:
            return Message("accuracy {score:.1%}", score=score)
        return f"R² {score:.3f}"

    phrases = []
    training_score = predictor.result.get("score")
    if training_score is not None:
        phrases.append(Message("{score} on the training rows", score=name_score(training_score)))
    holdout_score = predictor.result.get("holdout_score")
    if holdout_score is not None:
        phrases.append(Message("{score} on the holdout", score=name_score(holdout_score)))
    return phrases
