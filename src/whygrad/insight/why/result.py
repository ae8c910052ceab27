"""This module defines `Why`, the report of `whygrad why` on one answer of a model: as text, a web page or JSON.

A *case* is one input with the model's answer, and its *choice* is the step of that answer to account for: a class, a
token, or a regression's prediction (an *amount*). If a translator answers "She is busy" and the `target` is "He is
busy", the choice is the first token: "She" is `chosen`, "He" is `wanted`, and the other likely tokens are its `rivals`.

The `Evidence` holds the ablations of inputs and of parts of the model, the logit lens (`lens`, what the model would
choose after each layer), and the most influential training examples. After `--fix` it holds what came of fine-tuning a
copy of the model until the error was gone.

The text and the page open with the numbered points of `summary.py`. The page adds the tables of evidence behind them,
and the arithmetic of each *cell* (one named number of the forward pass, such as `logits[0,5]`) that they mention.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from whygrad.errors import InputError
from whygrad.insight.render.blocks import Block, Command, Paragraph, Section, Table, command_line
from whygrad.insight.render.examples import examples_table
from whygrad.insight.render.formulas import format_number
from whygrad.insight.render.report import Report
from whygrad.insight.why.case import Alternative, Attribution, Outcome
from whygrad.insight.why.summary import Evidence, format_ablated_value, format_value, quote, summarise
from whygrad.messages import Language, Message, in_context, render

EXAMPLES_IN_TERMINAL = 4
EXAMPLES_ON_PAGE = 15
MAX_UNFOLDED_LAYERS = 12  # A longer table of layers starts folded.
CAVEAT = Message(
    "This shows what the answer depends on, not that the model understands it. Taking things away makes cases that it "
    "never met, and parts can cover for each other. An example is blamed because it pushes this way today; only "
    "training without it proves that it was the cause."
)


class Why:
    """Why a model gave an answer. Print it, `save` it as a web page, or let Jupyter show it."""

    def __init__(self, evidence: Evidence, language: Language, model_flags: Sequence[str]) -> None:
        """`model_flags` name the model on a command line, for the `whygrad explain` that the report suggests."""
        self.language = language
        self.answer = evidence.case.answer
        self.examples = evidence.examples  # the training examples that are most to blame, the worst first
        self._evidence = evidence
        self._case = evidence.case
        self._model_flags = model_flags
        self._summary = summarise(evidence)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        evidence = self._evidence
        choice = self._case.choice
        layers = [
            {
                "name": reading.name.to(self.language),
                "probability": reading.probability,
                "leader": reading.leader,
                "cell": reading.cell,
            }
            for reading in evidence.lens
        ]
        result: dict[str, Any] = {
            "answer": self.answer,
            "target": self._case.target,
            "choice": {
                **self._alternative_as_dict(choice.chosen),
                "after": choice.after,  # the text of the answer that comes before the choice
                "wanted": self._alternative_as_dict(choice.wanted) if choice.wanted else None,
                "rivals": [self._alternative_as_dict(rival) for rival in choice.rivals],
                "cell": choice.cell,
            },
            # This is "model" or "search": whether the model prefers the wrong answer, or beam search missed its best.
            "fault": evidence.fault.culprit if evidence.fault else None,
            "inputs": [self._attribution_as_dict(item) for item in evidence.ablations.inputs],
            "layers": layers,
            "parts": [self._attribution_as_dict(item) for item in evidence.ablations.parts],
            "examples": self.examples,
            "explain": self._case.explain_arguments(),
            "summary": [point.to(self.language) for point in self._summary],
        }
        if evidence.fix:
            result["fix"] = {
                "folder": str(evidence.fix.folder),
                "dropped": len(evidence.fix.dropped),
                "steps": evidence.fix.steps,
                "before": _outcome_as_dict(evidence.fix.before),
                "after": _outcome_as_dict(evidence.fix.after),
            }
        return result

    def save(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        self._build_page().save(path)

    def __repr__(self) -> str:
        blocks: list[Block] = [Paragraph(point) for point in self._summary]
        if self.examples:
            blocks.append(examples_table(self.examples[:EXAMPLES_IN_TERMINAL]))
        return repr(Report(self._title(), [*blocks, *self._closing_blocks()], self.language))

    def _repr_html_(self) -> str:
        return self._build_page()._repr_html_()

    def _alternative_as_dict(self, alternative: Alternative) -> dict[str, Any]:
        value_key = "value" if self._case.is_regression else "probability"
        return {"name": alternative.name, value_key: alternative.value}

    def _attribution_as_dict(self, attribution: Attribution) -> dict[str, Any]:
        return {
            "name": render(attribution.name, self.language),
            "gradient": attribution.estimate,  # its effect on the choice, as estimated from gradients
            "without": attribution.ablated_value,
            "cell": attribution.cell,
        }

    def _title(self) -> str:
        return f"{self._case.question} → {self.answer}".replace("\n", "↵")

    def _build_page(self) -> Report:
        """Arrange the summary, and under it a section for each kind of evidence that there is."""
        ablations = self._evidence.ablations
        blocks: list[Block] = [Paragraph(point) for point in self._summary]
        if ablations.inputs:
            title = in_context("why", "Inputs")
            blocks.append(Section(title, [self._ablation_table(ablations.inputs)]))
        if self._evidence.lens:
            blocks.append(self._lens_section())
        if ablations.parts:
            title = Message("Parts of the model")
            blocks.append(Section(title, [self._ablation_table(ablations.parts)]))
        if self.examples:
            title = in_context("why", "Training examples")
            blocks.append(Section(title, [examples_table(self.examples[:EXAMPLES_ON_PAGE])]))
        blocks.append(self._worked_cells())
        return Report(self._title(), [*blocks, *self._closing_blocks()], self.language)

    def _ablation_table(self, attributions: list[Attribution]) -> Table:
        """Tabulate each input's or part's effect: as estimated from gradients, and as measured by ablation."""
        header = [
            "",
            in_context("why", "by gradient"),
            in_context("why", "taken away"),
            in_context("why", "cell"),
        ]
        before = format_value(self._case, self._case.choice.chosen.value)
        rows = []
        for attribution in attributions:
            change = f"{before} → {format_ablated_value(self._case, attribution)}"
            rows.append(
                [attribution.name, format_number(attribution.estimate, digits=3), change, attribution.cell]
            )
        return Table(header, rows)

    def _lens_section(self) -> Section:
        """Tabulate the logit lens: after each layer, the choice's probability and the likeliest token."""
        header = [
            in_context("why", "after"),
            quote(self._case.choice.chosen.name),
            in_context("why", "likeliest"),
        ]
        rows = [
            [reading.name, format_value(self._case, reading.probability), reading.leader]
            for reading in self._evidence.lens
        ]
        title = Message("Layer by layer")
        return Section(title, [Table(header, rows)], folded=len(rows) > MAX_UNFOLDED_LAYERS)

    def _worked_cells(self) -> Block:
        """Show the arithmetic of each cell that the summary names.

        An input's value is simply given, so for an input's cell the arithmetic is that of its gradient.
        """
        input_cells = [attribution.cell for attribution in self._evidence.ablations.inputs]
        cells = [
            self._case.choice.cell,
            *input_cells,
            *(reading.cell for reading in self._evidence.lens),
            *(attribution.cell for attribution in self._evidence.ablations.parts),
        ]
        summary = "".join(point.to(self.language) for point in self._summary)
        mentioned = [cell for cell in dict.fromkeys(cells) if f"`{cell}`" in summary]
        sections = []
        try:
            explanation = self._case.explain(self.language)
            for cell in mentioned:
                working = explanation.work(cell, backward=cell in input_cells)
                sections.append(Section(cell, working.blocks, folded=True, anchor=cell))
        except InputError as error:  # The input is too long to trace, or a user's own code has no such cell.
            return Paragraph(error.message, "aside")
        return Section(Message("The cells, worked out"), sections)

    def _closing_blocks(self) -> list[Block]:
        """Say what to try next, and what this kind of evidence cannot show."""
        choice = self._case.choice
        arguments = [*self._model_flags, *self._case.explain_arguments(), "--cell", choice.cell]
        blocks: list[Block] = [
            Paragraph(Message("Any of these cells, worked out:")),
            Command(command_line("explain", *arguments)),
        ]
        # `--fix` needs the training data. The evidence has a `metric` (the name of a score) only if that was found.
        has_training_data = self._evidence.metric is not None
        is_wrong = choice.wanted is not None  # The user gave a right answer, and it differs from the model's.
        if has_training_data and is_wrong and not self._evidence.fix:
            hint = Message("To try the remedy, add `--fix DIR`.")
            blocks.append(Paragraph(hint))
        return [*blocks, Paragraph(CAVEAT, "aside")]


def _outcome_as_dict(outcome: Outcome) -> dict[str, Any]:
    """Return how a model did before or after `--fix`. The JSON calls the cases similar to this one "others"."""
    return {
        "answer": outcome.answer,
        "others": len(outcome.similar_has_error),
        "others_wrong": int(sum(outcome.similar_has_error)),
        "score": outcome.score,
    }
