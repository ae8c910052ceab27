"""This module words messages for the browser interface, where a setting is a labelled field and not a flag.

A command says "--lr cannot be '0,5'", and a page says "“Learning rate” cannot be '0,5'". A `Message` is a translatable
string, in which each such setting stands as an `Option`. `in_context("field", ...)` makes a label a message with the
gettext context "field". The page's scripts take their labels from the same entries of the catalogue.
"""

from whygrad.messages import Language, Message, Option, in_context, render

FIELD_LABELS = {
    "--target": in_context("field", "Predict"),
    "--sheet": in_context("field", "Sheet"),
    "--header": in_context("field", "First row: header"),
    "--no-header": in_context("field", "First row: data"),
    "--decimal": in_context("field", "Decimal mark"),
    "--encoding": in_context("field", "Encoding"),
    "--hidden": in_context("field", "Hidden layers"),
    "--init": in_context("field", "First weights"),
    "--activation": in_context("field", "Activation"),
    "--output-activation": in_context("field", "At the output"),
    "--loss": in_context("field", "Loss"),
    "--optimizer": in_context("field", "Optimiser"),
    "--lr": in_context("field", "Learning rate"),
    "--batch": in_context("field", "Rows a step"),
    "--epochs": in_context("field", "Epochs"),
    "--seed": in_context("field", "Seed"),
    "--holdout": in_context("field", "Held out"),
    "--shuffle": in_context("field", "Shuffle"),
    "--scale": in_context("field", "Scale"),
    "--layers": in_context("field", "Layers"),
    "--heads": in_context("field", "Heads"),
    "--width": in_context("field", "Width"),
    "--steps": in_context("field", "Steps"),
    "--row": in_context("field", "Row of the table"),
    "--text": in_context("field", "Sentence"),
    "--prompt": in_context("field", "Prompt"),
    "--chat": in_context("field", "As a question"),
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
