"""What the doctor says, for any kind of model."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whygrad.core.language import Language, Text
from whygrad.insight.render import terminal
from whygrad.insight.render.blocks import Block, Command, Paragraph, Section, Table
from whygrad.insight.render.report import Report
from whygrad.settings import typed

# A cause's name is the same in every language. A Chinese heading has this before it.
CAUSES_IN_CHINESE = {
    "conflicting-labels": "标签互相矛盾",
    "dead-units": "神经元死亡",
    "defaults": "改回默认设置",
    "different-operation": "运算与名字不符",
    "forgotten": "忘掉了原先学会的东西",
    "future-leak": "偷看了后面的词元",
    "identical-neurons": "神经元完全相同",
    "lr-too-high": "学习率太大",
    "merged-rows": "不同的行被并成一行",
    "misaligned-corpus": "语料没有对齐",
    "no-better-than-counting": "不比数词频更好",
    "no-nonlinearity": "缺少非线性",
    "not-separable": "线性不可分",
    "output-range": "输出够不到目标",
    "overfit": "过拟合",
    "saturated": "激活函数饱和",
    "source-ignored": "没有看源句",
    "too-narrow": "网络太窄",
    "too-slow": "学得太慢",
    "training-loop": "训练循环有误",
    "uninformative-inputs": "输入不含所需的信息",
    "unknown-words": "未知词元太多",
    "unscaled-inputs": "输入没有标准化",
    "wrong-backward": "反向传播写错了",
}


def heading(cause: str) -> Text:
    return Text(cause, f"{CAUSES_IN_CHINESE[cause]}（{cause}）" if cause in CAUSES_IN_CHINESE else cause)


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
        return "\n".join(
            [
                heading(self.cause).to(language),
                *(f"   {a.to(language)}{b.to(language)}" for a, b in parts if b),
            ]
        )

    def _blocks(self) -> list[Block]:
        said: list[Block] = [
            Paragraph(self.evidence),
            Paragraph(self.explanation, "aside"),
            Command(self.remedy),
        ]
        return [*said, Paragraph(self.trial, "good" if self.confirmed else "aside")] if self.trial else said


@dataclass(frozen=True)
class Treatment:
    """What came of applying one remedy after another."""

    healthy: bool
    steps: list[tuple[str, dict[str, Any], Text]]  # each cause, the changes made for it, and how it then did
    command: str  # that trains the model that came out

    def as_dict(self, language: Language) -> dict[str, Any]:
        steps = [{"cause": a, "changes": b, "result": c.to(language)} for a, b, c in self.steps]
        return {"healthy": self.healthy, "steps": steps, "command": self.command}

    def describe(self, language: Language) -> str:
        return terminal.text(self._blocks(), language).replace("\n\n", "\n")

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for cause, changes, state in self.steps:
            changed = ", ".join(f"{name.replace('_', '-')} {_shown(v)}" for name, v in changes.items())
            en, zh = (changed, changed) if changes else ("trained again", "重新训练")
            blocks.append(
                Paragraph(Text(f"{cause} → {en}: {state.en}", f"{heading(cause).zh} → {zh}：{state.zh}"))
            )
        end = Text("It has learned. The same in one command:", "已经学会。等价的一条命令：")
        if not self.healthy:
            end = Text(
                "No change of settings mends it. The best that was found:", "改设置无法修复。找到的最好结果："
            )
        return [*blocks, Paragraph(end, "good" if self.healthy else "bad"), Command(self.command)]


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """Print it, `save` it as a web page, or let Jupyter show it."""

    healthy: bool  # the run learned what its data allows
    verdict: Text  # the numbers that say so, or not
    findings: list[Finding] = field(default_factory=list)  # likeliest first
    language: Language = "en"
    exhibits: Sequence[Block] = ()  # what a page shows under the verdict, such as the learning curve
    treatment: Treatment | None = None
    # Of the training data, those that are most likely wrong; the worst first.
    examples: Sequence[dict[str, Any]] = ()

    def as_dict(self) -> dict[str, Any]:
        findings = [finding.as_dict(self.language) for finding in self.findings]
        result = {"healthy": self.healthy, "verdict": self.verdict.to(self.language), "findings": findings}
        result |= {"examples": [*self.examples]}
        return result | ({"fix": self.treatment.as_dict(self.language)} if self.treatment else {})

    def save(self, path: str | Path) -> None:
        """Write one web page that needs no network."""
        self._report().save(path)

    def __repr__(self) -> str:
        parts = [f"{n}. {finding.describe(self.language)}" for n, finding in enumerate(self.findings, 1)]
        if not self.healthy and not parts:
            parts = [NO_CAUSE.to(self.language)]
        if self.treatment:
            parts.append(self.treatment.describe(self.language))
        if self.examples:
            parts.append(terminal.text(self._suspects(5), self.language))
        return "\n\n".join([self.verdict.to(self.language), *parts])

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()

    def _report(self) -> Report:
        blocks: list[Block] = [Paragraph(self.verdict, "good" if self.healthy else "bad"), *self.exhibits]
        blocks += [
            Section(Text(*(f"{n}. {said}" for said in heading(f.cause))), f._blocks())
            for n, f in enumerate(self.findings, 1)
        ]
        if not self.healthy and not self.findings:
            blocks.append(Paragraph(NO_CAUSE))
        if self.treatment:
            blocks.append(Section(Text("Mending it", "修复"), self.treatment._blocks()))
        if self.examples:
            blocks.append(
                Section(Text("Examples to check", "需要核对的样本"), self._suspects(len(self.examples)))
            )
        return Report(Text("Diagnosis", "诊断"), blocks, self.language)

    def _suspects(self, most: int) -> list[Block]:
        count = len(self.examples)
        more = Text(f" --json and --html list {count}.", f"--json 和 --html 会列出 {count} 条。")
        en, zh = more if count > most else ("", "")
        said = Text(
            f"These examples are the most likely to be wrong. Check them.{en}",
            f"这些样本最可能有错，请核对。{zh}",
        )
        return [Paragraph(said), examples_table(self.examples[:most])]


NO_CAUSE = Text("None of the causes that the doctor knows fits this run.", "已知的各种原因都与这次训练不符。")


HEADINGS = {
    "line": "行号", "source": "原文", "target": "目标", "text": "文本", "row": "这一行", "blame": "责任",
    "agreement": "吻合度", "likelier": "更可能是",
}  # fmt: skip


def examples_table(examples: Sequence[dict[str, Any]]) -> Table:
    """Training examples, each with its "file" and "line" first."""

    def shown(cell: Any) -> Any:
        text = cell.replace("\n", "↵") if isinstance(cell, str) else f"{cell:.2g}"
        return text[:70] + "…" * (len(text) > 70)

    names = [name for name in examples[0] if name not in ("file", "line")]
    rows = [
        [f"{Path(one['file']).name}:{one['line']}", *(shown(one[name]) for name in names)] for one in examples
    ]
    return Table([Text(name, HEADINGS.get(name, name)) for name in ("line", *names)], rows)


def command_line(*words: object) -> str:
    """A whygrad command, quoted for this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["whygrad", *map(str, words)])


def _shown(value: Any) -> str:
    return {"None": "default", "True": "on"}.get(str(value), typed(value))
