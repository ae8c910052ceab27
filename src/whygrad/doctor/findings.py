"""What the doctor says, for any kind of model."""

import os
import shlex
import subprocess
from dataclasses import dataclass, field
from typing import Any

from whygrad.render.language import Language, Text


@dataclass(frozen=True)
class Finding:
    cause: str  # such as "dead-units"
    evidence: Text  # in this run's own numbers
    explanation: Text  # why that stops learning, and what helps
    remedy: str  # a command that can be pasted
    changes: dict[str, Any] = field(default_factory=dict)  # the settings that the remedy changes
    confirmed: bool | None = None  # whether the remedy removed the evidence; None if it was not tried
    trial: Text | None = None  # what happened when it was tried

    def as_dict(self, language: Language) -> dict[str, Any]:
        return {name: v.to(language) if isinstance(v, Text) else v for name, v in vars(self).items()}

    def describe(self, language: Language) -> str:
        parts = [
            (Text("Evidence: ", "证据："), self.evidence),
            (Text("Why: ", "原因："), self.explanation),
            (Text("Remedy: ", "办法："), Text(self.remedy, self.remedy)),
            (Text("Tried: ", "验证："), self.trial),
        ]
        return "\n".join([self.cause, *(f"   {a.to(language)}{b.to(language)}" for a, b in parts if b)])


@dataclass(frozen=True)
class Diagnosis:
    healthy: bool  # the run learned what its data allows
    verdict: Text  # the numbers that say so, or not
    findings: list[Finding] = field(default_factory=list)  # likeliest first
    language: Language = "en"

    def as_dict(self) -> dict[str, Any]:
        findings = [finding.as_dict(self.language) for finding in self.findings]
        return {"healthy": self.healthy, "verdict": self.verdict.to(self.language), "findings": findings}

    def __str__(self) -> str:
        parts = [f"{n}. {finding.describe(self.language)}" for n, finding in enumerate(self.findings, 1)]
        if not self.healthy and not parts:
            parts = [NO_CAUSE.to(self.language)]
        return "\n\n".join([self.verdict.to(self.language), *parts])


NO_CAUSE = Text("None of the causes that the doctor knows fits this run.", "已知的各种原因都与这次训练不符。")


def command_line(*words: object) -> str:
    """A whygrad command, quoted for this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["whygrad", *map(str, words)])
