"""What stands beside a stage: what it is for, what its rows and columns are, and which of them a cell is in."""

from whygrad.core.arrays import H
from whygrad.core.language import Text
from whygrad.core.trace import Cell, Record
from whygrad.insight.explanation import Explanation
from whygrad.ops.terms import is_worded

BENDS = Text(
    "Without such a bend, any stack of dense layers would be no better than one.",
    "没有这样的非线性，再多的全连接层叠起来也只相当于一层。",
)
STEADIES = Text(
    "It brings each row to the same size, so that a deep stack trains steadily.",
    "它把每一行调到同样的尺度，很深的网络才能稳定地训练。",
)
LOOKS_UP = Text(
    "It turns each id into a learned vector, which is all that the model knows of it.",
    "它把每个编号换成一个学到的向量，模型对它的全部认识都在这个向量里。",
)
SCORES = Text(
    "It says how wrong the answer is, which is what training makes smaller.",
    "它衡量回答错得有多厉害，训练就是要让它变小。",
)
PURPOSES = {
    **dict.fromkeys(("relu", "leaky_relu", "sigmoid", "tanh", "gelu", "gelu_tanh", "swish"), BENDS),
    **dict.fromkeys(("layer_norm", "rms_norm"), STEADIES),
    **dict.fromkeys(("embed", "look_up"), LOOKS_UP),
    **dict.fromkeys(("squared_error", "cross_entropy", "binary_cross_entropy"), SCORES),
    "linear": Text(
        "Each of its numbers is one neuron's weighted sum of the row that comes in.",
        "它的每个数都是一个神经元对输入那一行的加权和。",
    ),
    "sinusoids": Text(
        "Attention is blind to order, so this gives each position a pattern of its own.",
        "注意力本身分不清先后，所以要给每个位置一种独有的图案。",
    ),
    "rotate": Text(
        "It turns queries and keys by their positions, so that a score depends on distance.",
        "它按位置旋转查询和键，使注意力分数与距离有关。",
    ),
    "add": Text(
        "Both operands go on together, and the gradient comes back to each unchanged.",
        "两个操作数合在一起往前走，梯度则原样传回给每一个。",
    ),
    "multiply": Text(
        "One operand decides how much of the other gets through.", "一个操作数决定另一个能通过多少。"
    ),
    "split_heads": Text(
        "Each head gets a share of the columns, so that each can look for something else.",
        "每个头分到一部分列，这样各个头可以关注不同的东西。",
    ),
    "repeat_heads": Text(
        "Several heads of queries share one of keys and values, which saves memory.",
        "几个查询头共用一个键值头，可以节省内存。",
    ),
    "compare": Text(
        "The higher a score, the more the row's token will take from the column's.",
        "分数越高，这一行的词元从这一列的词元那里取得越多。",
    ),
    "add_by_distance": Text(
        "Attention is blind to order, so each head learns which distances to prefer.",
        "注意力本身分不清先后，所以每个头都学习自己偏爱哪些距离。",
    ),
    "mask": Text(
        "It hides padding, and in a decoder the tokens that are still to come.",
        "它遮住填充位；在解码器里还遮住尚未出现的词元。",
    ),
    "softmax": Text(
        "It turns each row of scores into shares that are above 0 and add up to 1.",
        "它把每一行分数变成都大于 0、加起来等于 1 的比例。",
    ),
    "mix": Text(
        "Here a token takes in what the others pass on, in the shares that it gave them.",
        "每个词元在这里按注意力权重汇聚其他词元传出的值。",
    ),
    "join_heads": Text(
        "It puts what all the heads found into one row for each token again.",
        "它把各个头的结果重新拼成每个词元一行。",
    ),
    "mean": Text(
        "It is the one number that training makes smaller, and every gradient starts from it.",
        "训练要减小的就是这一个数，所有梯度都从它开始。",
    ),
}
LEARNED = Text(
    "These are learned: each step of training moves them against their gradient.",
    "这些是学到的参数：每一步训练都让它们逆着梯度挪一点。",
)
AXES = {
    "source": Text("a token of the source", "源句的一个词元"),
    "target": Text("a token that the decoder reads", "解码器读到的一个词元"),
    "text": Text("a token of the text", "文本的一个词元"),
}
WORD = Text("a token of the vocabulary", "词表里的一个词元")


def caption(explanation: Explanation, name: str) -> Text:
    """Two sentences. A user's operation is described in its own words."""
    record = explanation.trace[name]
    purpose = (
        LEARNED
        if record.operation == "parameter"
        else PURPOSES.get(record.operation)
        if is_worded(record)
        else None
    )
    purpose = purpose or Text(f"It is {record.note.en}.", f"它是：{record.note.zh}。")
    layout = _layout(explanation, record)
    return Text(f"{purpose.en} {layout.en}".strip(), purpose.zh + layout.zh)


def _layout(explanation: Explanation, record: Record) -> Text:
    shape, axes = record.value.shape[record.is_lone :], record.axes[record.is_lone :]

    def along(axis: int, otherwise: Text) -> Text:
        return WORD if axes[axis].endswith("vocabulary") else AXES.get(axes[axis], otherwise)

    if not shape or shape == (1,):
        return Text("It is a single number.", "它只有一个数。")
    width = f"{shape[-1]:,}"
    feature = Text(f"one of its {width} numbers", f"它的 {width} 个数之一")
    if len(shape) == 1:
        each = along(0, Text("each column of the stage that it acts on", "它所作用的每一列"))
        if record.name.startswith("losses"):
            each = Text("each token that should come next", "每个应当出现的下一个词元")
        elif axes[0].endswith("vocabulary"):
            each = Text("each token of the vocabulary", "词表里的每个词元")
        return Text(f"It has a number for {each.en}.", f"{each.zh}各有一个数。")
    if record.operation == "parameter" and record.name.endswith(".weight") and len(shape) == 2:
        row, column = along(0, Text("a neuron", "一个神经元")), Text("one of its inputs", "它的一个输入")
    elif shape[:-1] == (1,) and axes[0] not in explanation.trace.labels:
        return Text(
            f"Its one row is the table's row, here as {width} numbers.",
            f"它只有一行，对应表格的那一行，这里是 {width} 个数。",
        )
    elif record.name.endswith(".distances"):
        row, column = Text("a range of distances", "一段距离"), Text("a head", "一个头")
    elif record.name.endswith(".places"):
        row, column = Text("a position", "一个位置"), feature
    elif axes[-2]:
        row, column = along(-2, Text("a token", "一个词元")), along(-1, feature)
    else:
        count = f"{record.value.size // shape[-1] // shape[-2]:,}"
        size = f"{shape[-2]} × {shape[-1]}"
        return Text(
            f"Its last two axes make pictures of {size}: {count} in all.",
            f"它的最后两个轴构成 {size} 的图，共 {count} 张。",
        )
    en, zh = ("Each picture is a head; a", "每张图是一个头；") if H in axes else ("A", "")
    column = (
        Text("a token that it looks at", "它所看的一个词元") if H in axes and axes[-1] == axes[-2] else column
    )
    return Text(
        f"{en} row is {row.en}, and a column is {column.en}.", f"{zh}一行是{row.zh}，一列是{column.zh}。"
    )


def located(explanation: Explanation, cell: Cell) -> Text | None:
    """A cell by its head and its tokens, if it has any."""
    record, labels = explanation.trace.get(cell.name), explanation.trace.labels
    if not record or not cell.at or not labels.keys() & set(record.axes):
        return None
    axes, said = record.axes[record.is_lone :], []
    for n, (axis, place) in enumerate(zip(axes, cell.shown, strict=True)):
        is_row = n == max(0, len(axes) - 2)
        names = explanation.stage(cell.name, False).rows if is_row else labels.get(axis)
        kind = Text("head", "头") if axis == H else Text("row", "行") if is_row else Text("column", "列")
        name = f"“{names[place]}”" if names and axis in labels else place
        said.append(Text(f"{kind.en} {name}", f"{kind.zh} {name}"))
    return Text(*(" · ".join(side) for side in zip(*said, strict=True)))
