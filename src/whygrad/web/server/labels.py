"""This module words messages for the workbench, where a setting is a labelled field and not a flag.

A command says "--lr cannot be '0,5'", and a page says "“Learning rate” cannot be '0,5'". The scripts draw these labels
from the same entries of the catalogue, which have the context "field".
"""

from whygrad.messages import Language, Message, Option, in_context, render

FIELD_LABELS = {
    "--target": in_context("field", "Predict", zh="预测哪一列"),
    "--sheet": in_context("field", "Sheet", zh="工作表"),
    "--header": in_context("field", "First row: header", zh="第一行：表头"),
    "--no-header": in_context("field", "First row: data", zh="第一行：数据"),
    "--decimal": in_context("field", "Decimal mark", zh="小数点"),
    "--encoding": in_context("field", "Encoding", zh="编码"),
    "--hidden": in_context("field", "Hidden layers", zh="隐藏层"),
    "--init": in_context("field", "First weights", zh="初始权重"),
    "--activation": in_context("field", "Activation", zh="激活函数"),
    "--output-activation": in_context("field", "At the output", zh="输出层激活"),
    "--loss": in_context("field", "Loss", zh="损失函数"),
    "--optimizer": in_context("field", "Optimiser", zh="优化器"),
    "--lr": in_context("field", "Learning rate", zh="学习率"),
    "--batch": in_context("field", "Rows a step", zh="批量大小"),
    "--epochs": in_context("field", "Epochs", zh="轮数"),
    "--seed": in_context("field", "Seed", zh="随机种子"),
    "--holdout": in_context("field", "Held out", zh="留出比例"),
    "--shuffle": in_context("field", "Shuffle", zh="打乱"),
    "--scale": in_context("field", "Scale", zh="标准化"),
    "--layers": in_context("field", "Layers", zh="层数"),
    "--heads": in_context("field", "Heads", zh="头数"),
    "--width": in_context("field", "Width", zh="宽度"),
    "--steps": in_context("field", "Steps", zh="步数"),
    "--row": in_context("field", "Row of the table", zh="表格的第几行"),
    "--text": in_context("field", "Sentence", zh="句子"),
    "--prompt": in_context("field", "Prompt", zh="提示词"),
    "--chat": in_context("field", "As a question", zh="当作提问"),
}


def for_page(message: str, language: Language) -> str:
    """Word a message with each option as its field's label. An option that has no field stays a flag."""
    quoted_labels = []

    def spell(option: Option) -> str:
        if option.flag not in FIELD_LABELS:
            return option.as_flag()
        label = f"“{FIELD_LABELS[option.flag].to(language)}”"
        quoted_labels.append(label)
        return label if option.value is None else f"{label} {option.value}"

    text = render(message, language, spell)
    if language == "zh":
        # Chinese puts spaces round a flag, which is in Latin letters, but none round a quotation.
        for label in quoted_labels:
            text = text.replace(f" {label}", label).replace(f"{label} ", label)
    return text


def label_of(setting: str, language: Language) -> str:
    """Return the label of a setting's field, such as "Learning rate" for `lr`, or its name if it has no field."""
    return render(FIELD_LABELS.get(Option.named(setting).flag, setting), language)


def field_at_fault(message: Message) -> str | None:
    """Return the name of the field that an error is about, which is that of the option that it starts with."""
    option = message.first_option()
    if option is None or option.flag not in FIELD_LABELS:
        return None
    return option.flag.removeprefix("--").replace("-", "_")
