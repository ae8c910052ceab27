"""This module answers "Why this token?" on the browser pages of a translator and of a language model.

It runs the same investigation as `whygrad why`, which attributes a token to the input's words, to parts of the model
and to training examples, and it shortens the report for a page. A *case* is the model, its input and that token.
"""

from pathlib import PurePath

from whygrad.insight.render.examples import ExampleRow
from whygrad.insight.why.investigation import investigate
from whygrad.messages import Language
from whygrad.tasks.sequence.why.case import TokenCase
from whygrad.web.server.replies import Json

MAX_TRAINING_EXAMPLES = 6


def report_why(case: TokenCase, data: str | None, language: Language) -> Json:
    """Investigate a model's choice of a token. `data` says where its training data is, if that has moved."""
    # A page needs neither a `fix`, which fine-tunes a copy of the model, nor the `model_flags` that go into the
    # commands that the report suggests.
    report = investigate(case, data, fix=None, language=language, model_flags=()).as_dict()
    examples = [_format_example(example) for example in report["examples"][:MAX_TRAINING_EXAMPLES]]
    # "written" has the ids of all the tokens of the model's answer.
    return report | {"examples": examples, "written": case.answer_ids}


def _format_example(example: ExampleRow) -> str:
    """Write a training example on one line, such as "pairs.tsv:12  source → target"."""
    # Its entries are its place, its influence score ("blame"), which is not shown, and its texts.
    texts = [str(value) for key, value in example.items() if key not in ("file", "line", "blame")]
    return f"{PurePath(example['file']).name}:{example['line']}  {' → '.join(texts)}"
