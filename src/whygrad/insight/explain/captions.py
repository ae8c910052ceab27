"""This module writes the captions that the workbench shows beside a stage (one named array of a pass).

A caption says what the stage is for, by its operation, and what its rows and columns are, by the names of its axes.
"""

from whygrad.core.arrays import HEAD_AXIS
from whygrad.core.trace import Cell, Record
from whygrad.insight.explain.explanation import Explanation, shown_axes
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.ops.terms import is_worded

ACTIVATION_PURPOSE = Message(
    "Without such a bend, any stack of dense layers would be no better than one.",
    zh="没有这样的非线性，再多的全连接层叠起来也只相当于一层。",
)
NORM_PURPOSE = Message(
    "It brings each row to the same size, so that a deep stack trains steadily.",
    zh="它把每一行调到同样的尺度，很深的网络才能稳定地训练。",
)
EMBEDDING_PURPOSE = Message(
    "It turns each id into a learned vector, which is all that the model knows of it.",
    zh="它把每个编号换成一个学到的向量，模型对它的全部认识都在这个向量里。",
)
LOSS_PURPOSE = Message(
    "It says how wrong the answer is, which is what training makes smaller.",
    zh="它衡量回答错得有多厉害，训练就是要让它变小。",
)
PARAMETER_PURPOSE = Message(
    "These are learned: each step of training moves them against their gradient.",
    zh="这些是学到的参数：每一步训练都让它们逆着梯度挪一点。",
)
PURPOSE_BY_OPERATION = {
    **dict.fromkeys(
        ("relu", "leaky_relu", "sigmoid", "tanh", "gelu", "gelu_tanh", "swish"), ACTIVATION_PURPOSE
    ),
    **dict.fromkeys(("layer_norm", "rms_norm"), NORM_PURPOSE),
    **dict.fromkeys(("embed", "look_up"), EMBEDDING_PURPOSE),
    **dict.fromkeys(("squared_error", "cross_entropy", "binary_cross_entropy"), LOSS_PURPOSE),
    "linear": Message(
        "Each of its numbers is one neuron's weighted sum of the row that comes in.",
        zh="它的每个数都是一个神经元对输入那一行的加权和。",
    ),
    "sinusoids": Message(
        "Attention is blind to order, so this gives each position a pattern of its own.",
        zh="注意力本身分不清先后，所以要给每个位置一种独有的图案。",
    ),
    "rotate": Message(
        "It turns queries and keys by their positions, so that a score depends on distance.",
        zh="它按位置旋转查询和键，使注意力分数与距离有关。",
    ),
    "add": Message(
        "Both operands go on together, and the gradient comes back to each unchanged.",
        zh="两个操作数合在一起往前走，梯度则原样传回给每一个。",
    ),
    "multiply": Message(
        "One operand decides how much of the other gets through.", zh="一个操作数决定另一个能通过多少。"
    ),
    "split_heads": Message(
        "Each head gets a share of the columns, so that each can look for something else.",
        zh="每个头分到一部分列，这样各个头可以关注不同的东西。",
    ),
    "repeat_heads": Message(
        "Several heads of queries share one of keys and values, which saves memory.",
        zh="几个查询头共用一个键值头，可以节省内存。",
    ),
    "compare": Message(
        "The higher a score, the more the row's token will take from the column's.",
        zh="分数越高，这一行的词元从这一列的词元那里取得越多。",
    ),
    "add_by_distance": Message(
        "Attention is blind to order, so each head learns which distances to prefer.",
        zh="注意力本身分不清先后，所以每个头都学习自己偏爱哪些距离。",
    ),
    "mask": Message(
        "It hides padding, and in a decoder the tokens that are still to come.",
        zh="它遮住填充位；在解码器里还遮住尚未出现的词元。",
    ),
    "softmax": Message(
        "It turns each row of scores into shares that are above 0 and add up to 1.",
        zh="它把每一行分数变成都大于 0、加起来等于 1 的比例。",
    ),
    "mix": Message(
        "Here a token takes in what the others pass on, in the shares that it gave them.",
        zh="每个词元在这里按注意力权重汇聚其他词元传出的值。",
    ),
    "join_heads": Message(
        "It puts what all the heads found into one row for each token again.",
        zh="它把各个头的结果重新拼成每个词元一行。",
    ),
    "mean": Message(
        "It is the one number that training makes smaller, and every gradient starts from it.",
        zh="训练要减小的就是这一个数，所有梯度都从它开始。",
    ),
}

# What one position along an axis stands for, by the axis's name.
MEANING_BY_AXIS = {
    "source": Message("a token of the source", zh="源句的一个词元"),
    "target": Message("a token that the decoder reads", zh="解码器读到的一个词元"),
    "text": Message("a token of the text", zh="文本的一个词元"),
}


def caption_stage(explanation: Explanation, name: str) -> Message:
    """Return two sentences about a stage or a parameter: what it is for, and how it is laid out."""
    record = explanation.trace[name]
    return join([_describe_purpose(record), _describe_layout(explanation, record)], SENTENCE_SPACE)


def _describe_purpose(record: Record) -> Message:
    """Say what a record is for. A user's own operation is described in its own words, even if it has our name."""
    if record.operation == "parameter":
        return PARAMETER_PURPOSE
    if is_worded(record) and record.operation in PURPOSE_BY_OPERATION:
        return PURPOSE_BY_OPERATION[record.operation]
    return Message("It is {note}.", note=record.note, zh="它是：{note}。")


def _describe_layout(explanation: Explanation, record: Record) -> Message:
    """Say what a record's numbers, or its rows and columns, stand for."""
    axes = shown_axes(record)
    shape = record.value.shape[1:] if record.is_lone else record.value.shape
    if shape in ((), (1,)):
        return Message("It is a single number.", zh="它只有一个数。")
    if len(shape) == 1:
        return Message("It has a number for {each}.", each=_describe_vector(record), zh="{each}各有一个数。")

    width = shape[-1]
    feature = Message("one of its {count:,} numbers", count=width, zh="它的 {count:,} 个数之一")
    if record.operation == "parameter" and record.name.endswith(".weight") and len(shape) == 2:
        row = _describe_axis(axes[0], in_context("axis", "a neuron", zh="一个神经元"))
        return _describe_matrix(axes, row, Message("one of its inputs", zh="它的一个输入"))
    if shape[:-1] == (1,) and axes[0] not in explanation.trace.labels:
        return Message(
            "Its one row is the table's row, here as {count:,} numbers.",
            count=width,
            zh="它只有一行，对应表格的那一行，这里是 {count:,} 个数。",
        )
    if record.name.endswith(".distances"):
        row = Message("a range of distances", zh="一段距离")
        return _describe_matrix(axes, row, in_context("axis", "a head", zh="一个头"))
    if record.name.endswith(".places"):
        return _describe_matrix(axes, in_context("axis", "a position", zh="一个位置"), feature)
    if axes[-2]:
        row = _describe_axis(axes[-2], in_context("axis", "a token", zh="一个词元"))
        return _describe_matrix(axes, row, _describe_axis(axes[-1], feature))
    return Message(
        "Its last two axes make pictures of {height} × {width}: {count:,} in all.",
        height=shape[-2],
        width=width,
        count=record.value.size // width // shape[-2],
        zh="它的最后两个轴构成 {height} × {width} 的图，共 {count:,} 张。",
    )


def _describe_vector(record: Record) -> Message:
    """Say what a vector has a number for."""
    axis = shown_axes(record)[0]
    if record.name.startswith("losses"):
        return Message("each token that should come next", zh="每个应当出现的下一个词元")
    if _is_vocabulary(axis):
        return Message("each token of the vocabulary", zh="词表里的每个词元")
    return _describe_axis(axis, Message("each column of the stage that it acts on", zh="它所作用的每一列"))


def _describe_matrix(axes: tuple[str, ...], row: Message, column: Message) -> Message:
    if HEAD_AXIS not in axes:
        return Message(
            "A row is {row}, and a column is {column}.",
            row=row,
            column=column,
            zh="一行是{row}，一列是{column}。",
        )
    if axes[-1] == axes[-2]:  # These are the scores or the weights of self-attention.
        column = Message("a token that it looks at", zh="它所看的一个词元")
    return Message(
        "Each picture is a head; a row is {row}, and a column is {column}.",
        row=row,
        column=column,
        zh="每张图是一个头；一行是{row}，一列是{column}。",
    )


def _describe_axis(axis: str, default: Message) -> Message:
    if _is_vocabulary(axis):
        return Message("a token of the vocabulary", zh="词表里的一个词元")
    return MEANING_BY_AXIS.get(axis, default)


def _is_vocabulary(axis: str) -> bool:
    return axis.endswith("vocabulary")


def locate_cell(explanation: Explanation, cell: Cell) -> Message | None:
    """Say where a cell is by its tokens, such as `head 0 · row “cat” · column “the”`. Return None if it has none."""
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
            coordinates.append(in_context("coordinate", "head {label}", label=label, zh="头 {label}"))
        elif is_row:
            coordinates.append(in_context("coordinate", "row {label}", label=label, zh="行 {label}"))
        else:
            coordinates.append(in_context("coordinate", "column {label}", label=label, zh="列 {label}"))
    return join(coordinates, " · ")
