"""Why a translator fails. Each cause looks at the run's own numbers, and returns None if they do not fit it."""

import copy
from collections import Counter
from dataclasses import replace

from whygrad.core.language import Text
from whygrad.insight.doctor import Cause, Remedy, Suspicion
from whygrad.tasks.sequence.causes import longer, lr_too_high, slow_steps, without_mask
from whygrad.tasks.translation.dataset import FEW_PAIRS
from whygrad.tasks.translation.doctor.alignment import realigned
from whygrad.tasks.translation.doctor.measurements import Measurements
from whygrad.tasks.translation.evaluate import loss_per_token
from whygrad.tasks.translation.metrics import Judge
from whygrad.tasks.translation.settings import OF_THE_MODEL


def future_leak(patient: Measurements) -> Suspicion | None:
    """A model that was trained with the mask does worse without it; one that was not does better."""
    unmasked = copy.copy(patient.translator)
    unmasked.device = without_mask(unmasked.device)
    masked_loss, open_loss = (loss_per_token(t, patient.seen) for t in (patient.translator, unmasked))
    if open_loss == masked_loss and patient.falls_short and patient.run["steps"] > 1:
        evidence = Text(
            f"The loss is {open_loss:.2f} with the decoder's mask and without it, so the mask does nothing.",
            f"有没有解码器的掩码，损失都是 {open_loss:.2f}，可见掩码没有起作用。",
        )
    elif open_loss < 0.9 * masked_loss - 0.05:
        evidence = Text(
            f"The loss is {masked_loss:.2f}, but {open_loss:.2f} if the decoder may see later target tokens.",
            f"损失是 {masked_loss:.2f}；若允许解码器看到后面的目标词元，则降到 {open_loss:.2f}。",
        )
    else:
        return None
    why = Text(
        "In training, the decoder could see the token that it had to predict, so it learned to copy. When "
        "translating there is nothing to copy. Train with the lower-triangular mask that whygrad's own attention has.",
        "训练时解码器能看到它要预测的词元，于是学会了照抄；真正翻译时却无处可抄。"
        "请用 whygrad 自带的、有下三角掩码的注意力训练。",
    )
    return _found(evidence, why, {"again": True})


def misaligned_corpus(patient: Measurements) -> Suspicion | None:
    rows = patient.rows
    shifted = [stretch for stretch in patient.stretches if stretch.offset]
    # Finding no likeness is weaker evidence than finding it elsewhere, so the model has to agree.
    lost = [stretch for stretch in patient.stretches if stretch.offset is None] if patient.chrf < 60 else []
    count = sum(len(stretch.places) for stretch in shifted + lost)
    if sum(len(s.places) for s in shifted) < 0.05 * len(rows) and count < 0.3 * len(rows):
        return None
    if len({source for source, _ in rows}) < 0.1 * len(rows):
        return None
    places, offset = max(shifted + lost, key=lambda stretch: len(stretch.places))
    en, zh = "no nearby target is like a translation of its source", "附近没有哪个目标句像是源句的译文"
    if offset:
        en = f"each source's translation is {abs(offset)} further {'down' if offset > 0 else 'up'}"
        zh = f"每个源句的译文都在它{'下' if offset > 0 else '上'}面第 {abs(offset)} 行"
    evidence = Text(
        f"{count:,} of {len(rows):,} pairs do not match. From pair {places.start + 1:,} to {places.stop:,}, {en}.",
        f"{len(rows):,} 个句对中有 {count:,} 个对不上。从第 {places.start + 1:,} 对到第 {places.stop:,} 对，{zh}。",
    )
    why = Text(
        "A line is missing from one side, or one side was sorted or shuffled alone. A source then says nothing about "
        "the target beside it. Mend the file; --fix trains on the pairs that can be matched up again.",
        "某一侧少了一行，或者只有一侧被排序、打乱过，于是源句与旁边的目标句毫无关系。"
        "请修正文件；--fix 会用能重新对齐的句对训练。",
    )
    can_mend = len(realigned(rows, patient.stretches)) > 0.2 * len(rows)
    return (
        _found(evidence, why, {"realigned": True})
        if can_mend
        else replace(_found(evidence, why, None), alone=True)
    )


def unknown_words(patient: Measurements) -> Suspicion | None:
    shares = []
    for side, tokenizer in enumerate(
        (patient.translator.source_tokenizer, patient.translator.target_tokenizer)
    ):
        ids = [token for pair in patient.seen + patient.unseen for token in tokenizer.encode(pair[side])[:-1]]
        shares.append(ids.count(tokenizer.unknown) / max(1, len(ids)))
    if max(shares) < (0.08 if patient.falls_short else 0.2):
        return None
    evidence = Text(
        "{:.0%} of the source tokens and {:.0%} of the target tokens are <unk>.".format(*shares),
        "源句中 {:.0%} 的词元、目标句中 {:.0%} 的词元是 <unk>。".format(*shares),
    )
    why = Text(
        "Every word outside the vocabulary becomes the same token, so the model can neither read nor write it. "
        "Subwords can spell any word.",
        "词表之外的词都变成同一个词元，模型既读不懂，也写不出。子词可以拼出任何词。",
    )
    return _found(evidence, why, {"tokens": "subword", "vocab": None, "min_count": None, "init_from": None})


def forgotten(patient: Measurements) -> Suspicion | None:
    if not patient.settings.init_from or patient.diverged:
        return None
    words, now, before = patient.answers_to_words
    if len(words) < 20:
        return None
    answer, times = Counter(now).most_common(1)[0]
    variety, agreement = len(set(now)) / len(now), Judge(before)(now).chrf if before else None
    if not (variety < 0.3 if agreement is None else agreement < 20):
        return None
    n = now.index(answer)
    was = (
        Text(f", where it used to give {before[n]!r}", f"，而原来是 {before[n]!r}")
        if before
        else Text("", "")
    )
    kept = (
        Text("", "")
        if agreement is None
        else Text(
            f" Its answers agree with its old ones by chrF {agreement:.0f}.",
            f"现在的回答与原来的回答相比，chrF 只有 {agreement:.0f}。",
        )
    )
    evidence = Text(
        f"To {len(words)} common words that are not in the new pairs, it gives {len(set(now))} different answers. "
        f"{times} get {answer[:60]!r}, such as {words[n]!r}{was.en}.{kept.en}",
        f"对 {len(words)} 个不在新句对里的常用词，它只给出 {len(set(now))} 种回答，其中 {times} 个是 {answer[:60]!r}，"
        f"例如 {words[n]!r}{was.zh}。{kept.zh}",
    )
    why = Text(
        "It has forgotten its language. Every step pulled it towards the new pairs, and nothing held it to what it "
        "knew. Take smaller steps, or mix in pairs like those that it first learned from (--also).",
        "它忘了原来会的语言。每一步都把它拉向新的句对，却没有什么让它守住旧的本领。"
        "请把步子放小，或者混入一些与它最初所学相似的句对（--also）。",
    )
    return _found(evidence, why, {"lr": float(f"{patient.recipe['lr'] / 10:.2g}")})


def overfit(patient: Measurements) -> Suspicion | None:
    held_out = [scores["loss"] for scores in patient.translator.description["validations"]]
    if patient.diverged or not held_out or not patient.losses:
        return None
    turned = held_out[-1] > min(held_out) + 0.3 and held_out[-1] > patient.losses[-1] + 1
    remembers = patient.seen_chrf > max(1.8 * patient.chrf, patient.chrf + 25)
    if not (remembers or (turned and patient.chrf < 1.2 * patient.yardstick)):
        return None
    en, zh = patient.state
    evidence = Text(
        f"It has {en}. The training loss ended at {patient.losses[-1]:.2f}; the validation loss at "
        f"{held_out[-1]:.2f}, after a low of {min(held_out):.2f}.",
        f"{zh}。训练损失最后是 {patient.losses[-1]:.2f}；"
        f"验证损失最后是 {held_out[-1]:.2f}，最低时是 {min(held_out):.2f}。",
    )
    count = len(patient.dataset.training)
    few = count < FEW_PAIRS and not patient.settings.init_from
    why = Text(
        f"It has learned its {count:,} pairs by heart, and not the language. Dropout helps a little, and more pairs "
        "(--also) help most." + " With so few, start from a trained model with --init-from." * few,
        f"它把这 {count:,} 个句对背了下来，却没有学会这门语言。dropout 有一点帮助，更多的句对（--also）帮助最大。"
        + "句对这么少，最好用 --init-from 从训练好的模型开始。" * few,
    )
    usage = patient.translator.usage
    if few and (usage.source_language, usage.target_language) == ("zh", "en"):
        shape = dict.fromkeys(OF_THE_MODEL)
        open_ones = dict.fromkeys(("optimizer", "lr", "dropout", "weight_decay"))
        return _found(evidence, why, {**shape, **open_ones, "init_from": "bundled"})
    return _found(evidence, why, {"dropout": 0.3} if patient.recipe["dropout"] < 0.25 else None)


def source_ignored(patient: Measurements) -> Suspicion | None:
    """It has learned the target language, and it does as well with any source as with the right one."""
    sources, targets = zip(*patient.unseen, strict=True)
    swapped = list(zip(sources[1:], targets, strict=False)) or patient.unseen
    right, wrong = (loss_per_token(patient.translator, pairs) for pairs in (patient.unseen, swapped))
    losses = patient.losses
    if (
        patient.diverged
        or len(losses) < 2
        or not (losses[-1] < 0.7 * losses[0] and wrong < 1.03 * right + 0.02)
    ):
        return None
    evidence = Text(
        f"The validation loss is {right:.2f} with each pair's own source, and {wrong:.2f} with another pair's.",
        f"用每个句对自己的源句时，验证损失是 {right:.2f}；换成别的句对的源句，是 {wrong:.2f}。",
    )
    why = Text(
        "It writes the target language without reading the source. Either the source column says nothing about "
        "the target (check it with `whygrad corpus`), or attention has not yet found the source, which it learns last.",
        "它不看源句，只顾写目标语言。要么源句那一列与目标句无关（用 `whygrad corpus` 查看），"
        "要么注意力还没学会去看源句，这是它最后才学会的。",
    )
    return _found(evidence, why, None if len(set(sources)) < 0.1 * len(sources) else longer(patient))


def too_slow(patient: Measurements) -> Suspicion | None:
    if not patient.falls_short or patient.diverged or patient.seen_chrf > patient.chrf + 25:
        return None
    return slow_steps(patient)


def _found(evidence: Text, why: Text, remedy: Remedy | None) -> Suspicion:
    """Retraining a translator is seldom cheap, so each of these causes rests on evidence that stands by itself."""
    advice = "" if remedy else "# mend or add to the pairs (`whygrad corpus` shows them), and train again"
    return Suspicion(evidence, why, [remedy] if remedy else [], decisive=True, advice=advice)


def suspicions(patient: Measurements) -> list[tuple[Cause, Suspicion]]:
    causes: list[Cause] = [
        future_leak,
        misaligned_corpus,
        lr_too_high,
        forgotten,
        unknown_words,
        overfit,
        source_ignored,
    ]
    found: list[tuple[Cause, Suspicion]] = [(cause, s) for cause in causes if (s := cause(patient))]
    if all(cause is source_ignored for cause, _ in found) and (slow := too_slow(patient)):
        is_brief = patient.run["steps"] < 150 or "lr" in slow.remedies[0]
        found.insert(0 if is_brief else len(found), (too_slow, slow))
    return found
