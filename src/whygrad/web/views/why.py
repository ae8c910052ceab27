"""This module answers "Why this token?" for the views of a translator and of a language model.

It runs the same investigation as `whygrad why`, and shortens the report for a page.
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
    report = investigate(case, data, fix=None, language=language, model_flags=()).as_dict()
    examples = [_format_example(example) for example in report["examples"][:MAX_TRAINING_EXAMPLES]]
    return report | {"examples": examples, "written": case.answer_ids}


def _format_example(example: ExampleRow) -> str:
    """Write a training example on one line, such as "pairs.tsv:12  source → target"."""
    texts = [str(value) for key, value in example.items() if key not in ("file", "line", "blame")]
    return f"{PurePath(example['file']).name}:{example['line']}  {' → '.join(texts)}"
