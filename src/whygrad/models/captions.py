"""This module holds the words that a trace shows beside each model's values. No arithmetic depends on them.

Each function writes into a model's `Parameters`: the titles of its stages in `parts`, and a line for some values in
`notes`. The sub-layers have their own, in `layers/captions.py`. In prose, layers count from 1, and in names from 0.
"""

from whygrad.core.parameters import Parameters
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message, in_context


def caption_table_model(parameters: Parameters) -> None:
    """Caption the stages that every model of a table has."""
    for name in ("targets", "losses", "loss"):
        parameters.parts[name] = in_context("part of a model", "Loss", zh="损失")
    parameters.parts["inputs"] = in_context("part of a model", "Input", zh="输入")


def caption_user_model(parameters: Parameters) -> None:
    parameters.parts["outputs"] = in_context("part of a model", "Output", zh="输出")


def caption_layers(parameters: Parameters, count: int) -> None:
    """Caption layer.0, layer.1 and so on, of an MLP or of a GPT."""
    for index in range(count):
        name = f"layer.{index}"
        parameters.parts[name] = Message(
            "Layer {number} ({name})", number=index + 1, name=name, zh="第 {number} 层（{name}）"
        )


def caption_gpt(parameters: Parameters, layer_count: int, has_learned_positions: bool) -> None:
    """Caption a language model's embedding, layers, last norm and output."""
    if has_learned_positions:
        parameters.parts["text"] = Message("Embedding and positions", zh="词嵌入与位置")
    else:
        parameters.parts["text"] = in_context("part of a model", "Embedding", zh="词嵌入")
    parameters.notes |= {
        "text.embedding": Message("each token's row of the table", zh="从词表中取出每个词元的向量"),
        "text.positions": Message("a learned vector for each position", zh="每个位置各有一个学到的向量"),
        "text.input": in_context(
            "learned positions", "the embedding plus the position", zh="词嵌入加位置向量"
        ),
    }
    caption_layers(parameters, layer_count)
    parameters.parts["norm"] = Message("The last norm", zh="最后的归一化")
    _caption_next_token_scores(parameters)


def caption_transformer(parameters: Parameters, shape: Architecture) -> None:
    """Caption a translator's two embeddings, its two stacks and its output."""
    if shape.sinusoids == "none":
        parameters.parts["source"] = Message("Source embedding", zh="源语言：词嵌入")
        parameters.parts["target"] = Message("Target embedding", zh="目标语言：词嵌入")
    else:
        parameters.parts["source"] = Message("Source embedding and positions", zh="源语言：词嵌入与位置编码")
        parameters.parts["target"] = Message(
            "Target embedding and positions", zh="目标语言：词嵌入与位置编码"
        )
    for side in ("source", "target"):
        parameters.notes[f"{side}.input.sum"] = Message(
            "the embedding plus the position", zh="词嵌入加位置编码"
        )
    _caption_stack(
        parameters, "encoder", in_context("part of a model", "Encoder", zh="编码器"), shape.encoder_layers
    )
    _caption_stack(
        parameters, "decoder", in_context("part of a model", "Decoder", zh="解码器"), shape.decoder_layers
    )
    _caption_next_token_scores(parameters)


def _caption_stack(parameters: Parameters, stack: str, title: Message, layer_count: int) -> None:
    parameters.parts[f"{stack}.norm"] = Message(
        "{stack}: the last norm", stack=title, zh="{stack}：最后的归一化"
    )
    parameters.parts[f"{stack}.distances"] = Message(
        "{stack}: biases by distance", stack=title, zh="{stack}：按距离的偏置"
    )
    for index in range(layer_count):
        name = f"{stack}.{index}"
        parameters.parts[name] = Message(
            "{stack} layer {number} ({name})",
            stack=title,
            number=index + 1,
            name=name,
            zh="{stack}第 {number} 层（{name}）",
        )


def _caption_next_token_scores(parameters: Parameters) -> None:
    for name in ("logits", "losses", "loss"):
        parameters.parts[name] = Message("Scores for the next token", zh="给下一个词元打分")
    parameters.notes["logits"] = Message(
        "a score for each token that could come next", zh="给每个候选的下一个词元打分"
    )
