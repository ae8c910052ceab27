"""Why a language model fails. Each cause looks at the run's own numbers, and returns None if they do not fit it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whygrad.backends.devices import FUSED_CHAINS
from whygrad.core.language import Text
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.insight.doctor import Cause, Remedy, Suspicion
from whygrad.tasks.sequence.causes import RunFacts, longer, lr_too_high, slow_steps, without_mask
from whygrad.tasks.language.baselines import counting_losses
from whygrad.tasks.language.defaults import LARGE, usual_rate
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.settings import Settings
from whygrad.tasks.language.texts import MOST_HELD_OUT, Dataset, Sources
from whygrad.tasks.language.train import LITTLE_TEXT, spread

ATTENTION = ("attend", "attend_in_groups", *FUSED_CHAINS["attend"])


@dataclass
class Measurements(RunFacts):
    model: LanguageModel
    sources: Sources
    dataset: Dataset

    def __post_init__(self) -> None:
        self.read_run(self.model.description, Settings, self.model.model.shape, usual_rate)
        self.user_ops, self.window = self.model.device.user_ops, self.run["plan"]["window"]
        self.ids, held_out = map(self.model.vocabulary.encode_long, self.dataset[:2])
        most = 1000 if self.model.model.parameters.size > LARGE else 2 * MOST_HELD_OUT
        self.seen, self.unseen = (spread(ids, most, self.window) for ids in (self.ids, held_out))

    @cached_property
    def seen_loss(self) -> float:
        return self.model.loss(self.seen, self.window)

    @cached_property
    def loss(self) -> float:
        return self.model.loss(self.unseen, self.window)

    @cached_property
    def yardsticks(self) -> tuple[float, float]:
        """The validation loss of counting single tokens, and of counting pairs."""
        return counting_losses(self.ids, self.unseen, len(self.model.vocabulary))

    @property
    def falls_short(self) -> bool:
        return self.diverged or not self.loss < max(0.98 * min(self.yardsticks), 0.1)

    @property
    def scores(self) -> Text:
        return Text(
            f"a loss of {self.seen_loss:.2f} on its training text and {self.loss:.2f} on the validation text",
            f"训练文本上的损失为 {self.seen_loss:.2f}，验证文本上为 {self.loss:.2f}",
        )

    @property
    def unit(self) -> Text:
        return Text("letter", "字") if self.model.vocabulary.kind == "character" else Text("token", "词元")


def sight_of_future(model: LanguageModel) -> float:
    """How far the first rows' scores move when only later tokens change. With a mask that works, not at all."""
    length, device = min(8, model.model.shape.context), model.device
    text = Sentences.packed([length])
    first, second = np.random.default_rng(0).integers(len(model.vocabulary), size=(2, length))
    second[: length // 2], second[-1] = first[: length // 2], (first[-1] + 1) % len(model.vocabulary)
    rows = (model.model.read(ids, text, text, Run(device.ops)) for ids in (first, second))
    one, other = (device.ops.linear(x[: length // 2], *output)[0] for x, *output in rows)
    return float(np.abs(one - other).max())


def future_leak(patient: Measurements) -> Suspicion | None:
    """Either the mask does not work now, or it did not in training, and then the model does better without it."""
    model, user_ops, remedy = patient.model, list(patient.user_ops.operations), dict[str, Any](again=True)
    peeking = LanguageModel(
        model.model, model.vocabulary, device=without_mask(model.device), threads=model.threads
    )
    if (moved := sight_of_future(model)) > 1e-4:
        evidence = leak_evidence(moved)
        remedy = {"without": [name for name in user_ops if name in ATTENTION] or user_ops}
    elif (open_loss := peeking.loss(patient.seen, patient.window)) < 0.9 * patient.seen_loss - 0.05:
        evidence = Text(
            f"The loss is {patient.seen_loss:.2f}, but {open_loss:.2f} if each token may see those after it.",
            f"损失是 {patient.seen_loss:.2f}；若允许每个词元看到它后面的词元，则降到 {open_loss:.2f}。",
        )
    else:
        return None
    return replace(_found(evidence, LEAK, remedy), alone=True)


def leak_evidence(moved: float) -> Text:
    return Text(
        f"When only later tokens change, the scores of earlier ones move by up to {moved:.2g}. They must not move.",
        f"只改动后面的词元，前面词元的得分也变了，最多变了 {moved:.2g}；它们本应完全不变。",
    )


LEAK = Text(
    "It can see the token that it has to predict, so it learns to copy, and a low loss means nothing. When it writes, "
    "there is nothing to copy. Train with the lower-triangular mask that whygrad's own attention has.",
    "它能看到自己要预测的词元，于是学会了照抄，损失再低也没有意义；真正写作时却无处可抄。"
    "请用 whygrad 自带的、有下三角掩码的注意力训练。",
)


def unknown_words(patient: Measurements) -> Suspicion | None:
    share = max(
        float(np.mean(ids == patient.model.vocabulary.unknown)) for ids in (patient.seen, patient.unseen)
    )
    if share < 0.08:
        return None
    evidence = Text(f"{share:.0%} of the characters are <unk>.", f"{share:.0%} 的字是 <unk>。")
    why = Text(
        "Every character outside the vocabulary becomes the same token, which is easy to predict and cannot be "
        "written. Subwords can spell any text.",
        "词表之外的字都变成同一个词元：它很好预测，却写不出来。子词可以拼出任何文本。",
    )
    preset = patient.settings.preset or "llama"
    return _found(evidence, why, {"preset": preset, "tokens": "subword", "vocab": None, "init_from": None})


def overfit(patient: Measurements) -> Suspicion | None:
    held_out = [scores["loss"] for scores in patient.model.description["validations"]]
    if patient.diverged or not held_out or not patient.losses:
        return None
    best, last, ended = min(held_out), held_out[-1], patient.losses[-1]
    turned = last > 1.1 * best + 0.05 and ended < 0.8 * last
    remembers = patient.seen_loss < 0.6 * patient.loss - 0.1 and not patient.sources.valid
    if not (turned or remembers):
        return None
    evidence = Text(
        f"The training loss ended at {ended:.2f}; the validation loss at {last:.2f}, after a low of {best:.2f}, whose "
        "model was kept.",
        f"训练损失最后是 {ended:.2f}；验证损失最后是 {last:.2f}，最低时是 {best:.2f}，保留的是那时的模型。",
    )
    count, steps = len(patient.dataset.training), patient.run["steps"]
    passes, few = steps * patient.run["plan"]["batch_tokens"] / len(patient.ids), count < LITTLE_TEXT
    few = few and not patient.settings.init_from
    why = Text(
        f"In {passes:,.0f} passes over its {count:,} characters, it has learned the text by heart, and not "
        "the language. Fewer steps and dropout help a little, and more text helps most."
        + " With so little, start from a trained model with --init-from."
        * few,
        f"它把这 {count:,} 个字读了 {passes:,.0f} 遍，背了下来，却没有学会这门语言。少走几步、加 dropout 有一点帮助，"
        "更多的文本帮助最大。" + "文本这么少，最好用 --init-from 从训练好的模型开始。" * few,
    )
    shorter = {"steps": max(1, min(patient.run["best_step"], steps // 2)), "epochs": None, "minutes": None}
    same = {
        "batch_tokens": patient.run["plan"]["batch_tokens"],
        "dropout": max(0.2, patient.recipe["dropout"]),
    }
    return _found(evidence, why, shorter | same)


def too_slow(patient: Measurements) -> Suspicion | None:
    is_brief = patient.run["steps"] < 150 or patient.recipe["lr"] < patient.usual_rate / 3
    return slow_steps(patient) if is_brief and _is_untaught(patient) and _has_pattern(patient) else None


def no_better_than_counting(patient: Measurements) -> Suspicion | None:
    if not patient.falls_short or patient.diverged:
        return None
    (alone, paired), (en, zh) = patient.yardsticks, patient.unit
    evidence = Text(
        f"Its validation loss is {patient.loss:.2f}. Counting how common each {en} is gives {alone:.2f}, and counting "
        f"which {en} follows which gives {paired:.2f}.",
        f"它的验证损失是 {patient.loss:.2f}。只数每个{zh}出现多少次，可得 {alone:.2f}；"
        f"数哪个{zh}跟在哪个后面，可得 {paired:.2f}。",
    )
    if not _has_pattern(patient):
        why = Text(
            f"No {en} says anything about the next, so there is little for any model to learn. The text may be random, "
            "encoded or read in the wrong --encoding, or the validation text may be of another kind.",
            f"前一个{zh}对后一个毫无提示，所以任何模型都学不到什么。文本可能是随机的、经过编码的，或者 "
            "--encoding 不对；也可能验证文本与训练文本不是一类。",
        )
        return _found(evidence, why, None)
    why = Text(
        f"A table of counts does as well, so attention has not yet learned to use anything before the last {en}. "
        "That comes last, and needs more steps, room in the model, and enough text.",
        f"一张计数表就能做到这样，可见注意力还没学会利用上一个{zh}之前的内容。"
        "这是它最后才学会的，需要更多的步数、足够大的模型和足够多的文本。",
    )
    return _found(evidence, why, _more_room(patient) or longer(patient) if _is_untaught(patient) else None)


def _has_pattern(patient: Measurements) -> bool:
    return patient.yardsticks[1] < 0.97 * patient.yardsticks[0]


def _is_untaught(patient: Measurements) -> bool:
    """It is little better on the text that it was trained on."""
    return patient.falls_short and not patient.diverged and patient.seen_loss > 0.8 * patient.loss


def _more_room(patient: Measurements) -> Remedy:
    """The user's settings that leave too little to learn with, each back at its default."""
    given = patient.settings
    cramped = {
        "context": (given.context or 8) < 8,
        "dropout": (given.dropout or 0) > 0.4,
        "weight_decay": (given.weight_decay or 0) > 2,
        "batch_tokens": (given.batch_tokens or 64) < 64,
        **dict.fromkeys(("width", "heads", "kv_heads", "ffn"), (given.width or 16) < 16),
    }
    return {name: None for name, is_cramped in cramped.items() if is_cramped}


def _found(evidence: Text, why: Text, remedy: Remedy | None) -> Suspicion:
    advice = "" if remedy else "# check the text, add to it, and train again"
    return Suspicion(evidence, why, [remedy] if remedy else [], decisive=True, advice=advice)


def suspicions(patient: Measurements) -> list[tuple[Cause, Suspicion]]:
    causes: list[Cause] = [
        future_leak,
        lr_too_high,
        unknown_words,
        overfit,
        too_slow,
        no_better_than_counting,
    ]
    found = {cause: suspicion for cause in causes if (suspicion := cause(patient))}
    if lr_too_high in found:
        found.pop(too_slow, None)
    if no_better_than_counting in found and (first := next(iter(found.values()))).remedies:
        # It is then only the outcome of that cause, and has the same remedy.
        found[no_better_than_counting] = replace(
            found[no_better_than_counting], remedies=first.remedies, advice=""
        )
    return list(found.items())
