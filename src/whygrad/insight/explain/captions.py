"""This module writes the captions that a person reads beside a model's arrays in the browser (`whygrad serve`).

A *trace* holds a `Record` for each parameter and each *stage* (named array) of one forward and backward pass, and a
*cell* is one number of those. A caption says what the array is for, by the operation that made it, and what its rows
and columns are, by the names of its axes. Each matrix of a stack is drawn as a heat map, or *picture*.
"""

from whygrad.core.arrays import HEAD_AXIS
from whygrad.core.trace import Cell, Record
from whygrad.insight.explain.explanation import Explanation, shown_axes
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.ops.terms import has_written_formulas

ACTIVATION_PURPOSE = Message("Without such a bend, any stack of dense layers would be no better than one.")
NORM_PURPOSE = Message("It brings each row to the same size, so that a deep stack trains steadily.")
EMBEDDING_PURPOSE = Message(
    "It turns each id into a learned vector, which is all that the model knows of it."
)
LOSS_PURPOSE = Message("It says how wrong the answer is, which is what training makes smaller.")
PARAMETER_PURPOSE = Message("These are learned: each step of training moves them against their gradient.")
PURPOSE_BY_OPERATION = {
    **dict.fromkeys(
        ("relu", "leaky_relu", "sigmoid", "tanh", "gelu", "gelu_tanh", "swish"), ACTIVATION_PURPOSE
    ),
    **dict.fromkeys(("layer_norm", "rms_norm"), NORM_PURPOSE),
    **dict.fromkeys(("embed", "look_up"), EMBEDDING_PURPOSE),
    **dict.fromkeys(("squared_error", "cross_entropy", "binary_cross_entropy"), LOSS_PURPOSE),
    "linear": Message("Each of its numbers is one neuron's weighted sum of the row that comes in."),
    "sinusoids": Message("Attention is blind to order, so this gives each position a pattern of its own."),
    "rotate": Message("It turns queries and keys by their positions, so that a score depends on distance."),
    "add": Message("Both operands go on together, and the gradient comes back to each unchanged."),
    "multiply": Message("One operand decides how much of the other gets through."),
    "split_heads": Message(
        "Each head gets a share of the columns, so that each can look for something else."
    ),
    "repeat_heads": Message("Several heads of queries share one of keys and values, which saves memory."),
    "compare": Message("The higher a score, the more the row's token will take from the column's."),
    "add_by_distance": Message("Attention is blind to order, so each head learns which distances to prefer."),
    "mask": Message("It hides padding, and in a decoder the tokens that are still to come."),
    "softmax": Message("It turns each row of scores into shares that are above 0 and add up to 1."),
    "mix": Message("Here a token takes in what the others pass on, in the shares that it gave them."),
    "join_heads": Message("It puts what all the heads found into one row for each token again."),
    "mean": Message("It is the one number that training makes smaller, and every gradient starts from it."),
}

# What one position along an axis stands for, by the axis's name.
MEANING_BY_AXIS = {
    "source": Message("a token of the source"),
    "target": Message("a token that the decoder reads"),
    "text": Message("a token of the text"),
}


def caption_stage(explanation: Explanation, name: str) -> Message:
    """Return two sentences about a stage or a parameter: what it is for, and how it is laid out."""
    record = explanation.trace[name]
    return join([_describe_purpose(record), _describe_layout(explanation, record)], SENTENCE_SPACE)


def _describe_purpose(record: Record) -> Message:
    """Say what a record is for. A user's own operation is described by its note, even under a built-in name."""
    if record.operation == "parameter":
        return PARAMETER_PURPOSE
    is_built_in = has_written_formulas(record)
    if is_built_in and record.operation in PURPOSE_BY_OPERATION:
        return PURPOSE_BY_OPERATION[record.operation]
    return Message("It is {note}.", note=record.note)


def _describe_layout(explanation: Explanation, record: Record) -> Message:
    """Say what a record's numbers, or its rows and columns, stand for."""
    axes = shown_axes(record)
    # If the first axis is a batch of one sentence, it is not shown.
    shape = record.value.shape[1:] if record.hides_batch_axis else record.value.shape
    if shape in ((), (1,)):
        return Message("It is a single number.")
    if len(shape) == 1:
        return Message("It has a number for {each}.", each=_describe_vector(record))

    width = shape[-1]
    feature = Message("one of its {count:,} numbers", count=width)
    if record.operation == "parameter" and record.name.endswith(".weight") and len(shape) == 2:
        row = _describe_axis(axes[0], in_context("axis", "a neuron"))
        return _describe_matrix(axes, row, Message("one of its inputs"))
    # A single row with no label is not a token, so it is the one input example of a model of tabular data.
    if shape[:-1] == (1,) and axes[0] not in explanation.trace.labels:
        return Message("Its one row is the table's row, here as {count:,} numbers.", count=width)
    if record.name.endswith(".distances"):  # T5's relative position biases
        row = Message("a range of distances")
        return _describe_matrix(axes, row, in_context("axis", "a head"))
    if record.name.endswith(".places"):  # learned position embeddings
        return _describe_matrix(axes, in_context("axis", "a position"), feature)
    if axes[-2]:  # The axis of the rows has a name.
        row = _describe_axis(axes[-2], in_context("axis", "a token"))
        return _describe_matrix(axes, row, _describe_axis(axes[-1], feature))
    return Message(
        "Its last two axes make pictures of {height} × {width}: {count:,} in all.",
        height=shape[-2],
        width=width,
        count=record.value.size // width // shape[-2],
    )


def _describe_vector(record: Record) -> Message:
    """Say what a vector has a number for."""
    axis = shown_axes(record)[0]
    if record.name.startswith("losses"):  # the loss of each predicted token
        return Message("each token that should come next")
    if _is_vocabulary(axis):
        return Message("each token of the vocabulary")
    # A vector that does not run over tokens is taken to be a bias or a gain.
    return _describe_axis(axis, Message("each column of the stage that it acts on"))


def _describe_matrix(axes: tuple[str, ...], row: Message, column: Message) -> Message:
    if HEAD_AXIS not in axes:
        return Message("A row is {row}, and a column is {column}.", row=row, column=column)
    if axes[-1] == axes[-2]:  # These are the scores or the weights of self-attention.
        column = Message("a token that it looks at")
    return Message(
        "Each picture is a head; a row is {row}, and a column is {column}.", row=row, column=column
    )


def _describe_axis(axis: str, default: Message) -> Message:
    if _is_vocabulary(axis):
        return Message("a token of the vocabulary")
    return MEANING_BY_AXIS.get(axis, default)


def _is_vocabulary(axis: str) -> bool:
    return axis.endswith("vocabulary")


def locate_cell(explanation: Explanation, cell: Cell) -> Message | None:
    """Locate a cell by its tokens, as in `head 0 · row “cat” · column “the”`. Return None if no axis is tokens."""
    record = explanation.trace.get(cell.name)
    labels = explanation.trace.labels
    if not record or not cell.at or not any(axis in labels for axis in record.axes):
        return None

    axes = shown_axes(record)
    row_axis = max(0, len(axes) - 2)
    coordinates = []
    for number, (axis, index) in enumerate(zip(axes, cell.shown, strict=True)):
        is_row = number == row_axis
        tokens = explanation.stage(cell.name, with_gradient=False).rows if is_row else labels.get(axis)
        label = f"“{tokens[index]}”" if tokens and axis in labels else str(index)
        if axis == HEAD_AXIS:
            coordinates.append(in_context("coordinate", "head {label}", label=label))
        elif is_row:
            coordinates.append(in_context("coordinate", "row {label}", label=label))
        else:
            coordinates.append(in_context("coordinate", "column {label}", label=label))
    return join(coordinates, " · ")
