"""This module defines `Diagnosis`, the report that a user gets from `whygrad doctor` or from a gradient check.

The *doctor* finds out why a training run did not learn. A diagnosis is a one-paragraph verdict with *findings*. Each
names a *cause* (one known way to fail, such as `lr-too-high`) and a *remedy* (a change of settings, such as a lower
`--lr`), which may have been tested by a *trial* (retraining with it). After `doctor --fix` there is a *treatment* too:
the remedies that were applied in turn.

A `Message` is a string that is put into English or Chinese only when it is shown. A `Block` is one element of a report.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from whygrad.insight.render.blocks import Block, Command, Paragraph, Section
from whygrad.insight.render.examples import ExampleRow, examples_table
from whygrad.insight.render.report import Report
from whygrad.insight.render.terminal import render_text
from whygrad.messages import SENTENCE_SPACE, Language, Message, in_context, join, render
from whygrad.settings import as_typed

EXAMPLES_IN_TERMINAL = 5
NO_CAUSE = Message("None of the causes that the doctor knows fits this run.")


@dataclass(frozen=True)
class Finding:
    """One cause of a failure, with its evidence and its remedy."""

    cause: str  # its name, such as "dead-units", which is the same in every language
    title: Message  # its heading
    evidence: Message  # in this run's own numbers
    explanation: Message  # why that stops learning, and what helps
    remedy: str  # a command that can be pasted, or a message in the form of a shell comment
    changes: dict[str, Any] = field(default_factory=dict)  # the settings that the remedy changes
    confirmed: bool | None = None  # whether the trial confirmed the cause; None if there was no trial
    trial: Message | None = None  # what happened when the remedy was tried

    def as_dict(self, language: Language) -> dict[str, Any]:
        return {
            "cause": self.cause,
            "evidence": self.evidence.to(language),
            "explanation": self.explanation.to(language),
            "remedy": render(self.remedy, language),
            "changes": self.changes,
            "confirmed": self.confirmed,
            "trial": self.trial.to(language) if self.trial else None,
        }

    def describe(self, language: Language) -> str:
        """Word the finding for a terminal: its title, and labelled lines under it."""
        lines = [
            self.title,
            Message("Evidence: {evidence}", evidence=self.evidence),
            Message("Why: {explanation}", explanation=self.explanation),
            Message("Remedy: {remedy}", remedy=self.remedy),
        ]
        if self.trial:
            lines.append(Message("Tried: {trial}", trial=self.trial))
        return join(lines, "\n   ").to(language)

    def blocks(self) -> list[Block]:
        """Return what a page shows under the finding's title."""
        blocks: list[Block] = [
            Paragraph(self.evidence),
            Paragraph(self.explanation, "aside"),
            Command(self.remedy),
        ]
        if self.trial:
            blocks.append(Paragraph(self.trial, "good" if self.confirmed else "aside"))
        return blocks


class TreatmentStep(NamedTuple):
    """One remedy that was applied."""

    cause: str  # the name of the cause that it was for
    title: Message  # of the cause
    changes: dict[str, Any]  # the settings that were changed for it
    result: Message  # how the model did afterwards

    def describe(self) -> Message:
        """Word the step as one line, such as "lr-too-high → lr 0.01: accuracy 100%"."""
        changes: str = ", ".join(_format_setting(name, value) for name, value in self.changes.items())
        if not changes:
            changes = Message("trained again")
        return Message("{cause} → {changes}: {result}", cause=self.title, changes=changes, result=self.result)


@dataclass(frozen=True)
class Treatment:
    """What came of applying one remedy after another."""

    healthy: bool  # whether the best of the runs has learned
    steps: list[TreatmentStep]
    command: str  # the shell command that trains the best run directly

    def as_dict(self, language: Language) -> dict[str, Any]:
        steps = [
            {"cause": step.cause, "changes": step.changes, "result": step.result.to(language)}
            for step in self.steps
        ]
        return {"healthy": self.healthy, "steps": steps, "command": self.command}

    def describe(self, language: Language) -> str:
        """Word the treatment for a terminal, with no blank lines."""
        return render_text(self.blocks(), language).replace("\n\n", "\n")

    def blocks(self) -> list[Block]:
        """Return a line for each step, then the outcome and the command."""
        if self.healthy:
            outcome = Message("It has learned. The same in one command:")
        else:
            outcome = Message("No change of settings mends it. The best that was found:")
        steps = [Paragraph(step.describe()) for step in self.steps]
        return [*steps, Paragraph(outcome, "good" if self.healthy else "bad"), Command(self.command)]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Whether a model is healthy, and if not, why. Print it, `save` it as a web page, or let Jupyter show it."""

    healthy: bool  # whether the run learned what its data allows, or whether the gradient check passed
    verdict: Message  # the opening sentences, with the numbers that show it
    findings: list[Finding] = field(default_factory=list)  # likeliest first
    language: Language = "en"
    exhibits: Sequence[Block] = ()  # what a page shows under the verdict, such as the learning curve
    treatment: Treatment | None = None
    examples: Sequence[ExampleRow] = ()  # the training examples that are most likely wrong, the worst first

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        result = {
            "healthy": self.healthy,
            "verdict": self.verdict.to(self.language),
            "findings": [finding.as_dict(self.language) for finding in self.findings],
            "examples": list(self.examples),
        }
        if self.treatment:
            result["fix"] = self.treatment.as_dict(self.language)
        return result

    def save(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        self._build_report().save(path)

    def __repr__(self) -> str:
        """Word the diagnosis for a terminal."""
        paragraphs = [self.verdict.to(self.language)]
        for number, finding in enumerate(self.findings, 1):
            paragraphs.append(f"{number}. {finding.describe(self.language)}")
        if not self.healthy and not self.findings:
            paragraphs.append(NO_CAUSE.to(self.language))
        if self.treatment:
            paragraphs.append(self.treatment.describe(self.language))
        if self.examples:
            paragraphs.append(render_text(self._list_examples(EXAMPLES_IN_TERMINAL), self.language))
        return "\n\n".join(paragraphs)

    def _repr_html_(self) -> str:
        return self._build_report()._repr_html_()

    def _build_report(self) -> Report:
        """Arrange the diagnosis for a page, which has the exhibits and every suspect example too."""
        blocks: list[Block] = [Paragraph(self.verdict, "good" if self.healthy else "bad"), *self.exhibits]
        for number, finding in enumerate(self.findings, 1):
            blocks.append(Section(join([number, finding.title], ". "), finding.blocks()))
        if not self.healthy and not self.findings:
            blocks.append(Paragraph(NO_CAUSE))
        if self.treatment:
            blocks.append(Section(Message("Mending it"), self.treatment.blocks()))
        if self.examples:
            title = Message("Examples to check")
            blocks.append(Section(title, self._list_examples(len(self.examples))))
        return Report(in_context("report title", "Diagnosis"), blocks, self.language)

    def _list_examples(self, limit: int) -> list[Block]:
        """Return a sentence and a table of the first `limit` suspect training examples."""
        sentences = [Message("These examples are the most likely to be wrong. Check them.")]
        if len(self.examples) > limit:
            # A field such as {--json} is the name of a command-line flag, and needs no argument.
            sentences.append(Message("{--json} and {--html} list {count}.", count=len(self.examples)))
        return [Paragraph(join(sentences, SENTENCE_SPACE)), examples_table(self.examples[:limit])]


def _format_setting(name: str, value: object) -> str:
    """Write a changed setting much as it is typed, such as "batch-tokens 512"."""
    special_words = {"None": "default", "True": "on"}
    shown = special_words.get(str(value), as_typed(value))
    return f"{name.replace('_', '-')} {shown}"
