"""This benchmark measures how a translator handles real text. docs/real-text.md has the figures.

python benchmarks/real_text.py items MODEL
    Do numbers, names, placeholders and a glossary's terms come through intact? See `real_text_cases.py`.
python benchmarks/real_text.py confidence MODEL CORPUS [TARGET_LANGUAGE]
    How well do the confidence and the flags predict each sentence's chrF?
python benchmarks/real_text.py catalogue MODEL FILE.po
    A gettext catalogue is emptied and translated. What is its chrF, and does `msgfmt` accept it?
python benchmarks/real_text.py speed OTHER_SRC LINES
    How long does the bundled model take over a file, against the source folder of another release?
"""

import argparse
import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polib
from real_text_cases import GLOSSARY, ItemCase, draw_glossary_cases, draw_item_cases
from sacrebleu.metrics import CHRF
from scipy.stats import spearmanr
from timing import run_python, run_whygrad, time_call

from whygrad import Translator
from whygrad.localize.flags import DID_NOT_FIT
from whygrad.localize.passages import Translation
from whygrad.tasks.translation.evaluate import pairs_with_references, read_test_corpus

MAX_CHRF_LOSS = 10  # A sentence may score this much below its control, and still count as sound.
MAX_PRINTED_FAILURES = 12
CONFIDENCE_GROUPS = 5
SPEED_ROUNDS = 7
THIS_SOURCE = Path(__file__).parents[1] / "src"

PLACEHOLDER = re.compile(
    r"""
      %(?:\(\w+\))?[\d.]*[a-z]  # %s, %(count)d, %.2f
    | \{\w*\}                   # {}, {name}
    | </?\w+                    # the start of <b> or </b>
    """,
    re.VERBOSE,
)

# This program warms the bundled model up, and then prints the seconds for a file with a beam of 5 and of 1.
WARM_TIMING_PROGRAM = """
import sys
import time

import whygrad

model = whygrad.Translator.load()
with open(sys.argv[1], encoding="utf-8") as file:
    lines = file.read().splitlines()
model.translate(lines[:100])
for beam in (5, 1):
    start = time.perf_counter()
    model.translate(lines, beam)
    print(time.perf_counter() - start)
"""

CHRF_METRIC = CHRF()


def score_sentence(translation: str, reference: str) -> float:
    return CHRF_METRIC.sentence_score(translation, [reference]).score


def measure_items(model: str) -> None:
    """Report on the generated sentences, and on those that are translated with a glossary."""
    rng = random.Random(0)
    item_cases = draw_item_cases(rng)
    glossary_cases = draw_glossary_cases(rng)
    translator = Translator.load(model)
    report_item_cases("generated", item_cases, translator, translator)
    report_item_cases("glossary", glossary_cases, Translator.load(model, glossary=GLOSSARY), translator)


def report_item_cases(label: str, cases: list[ItemCase], translator: Translator, control: Translator) -> None:
    """Print how many items are carried, flagged and sound, and then the commonest failures.

    An item is *carried* if the translation holds it exactly once. The sentence is *sound* if, besides, the rest
    is nearly as good as the `control` translator's version of the same sentence with a familiar word.
    """
    translations = translator.assess([case.source for case in cases])
    control_texts = control.translate([case.control_source for case in cases])
    counts: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for case, translation, control_text in zip(cases, translations, control_texts, strict=True):
        text, occurrences = replace_item(translation.text, case)
        chrf = score_sentence(text, case.control_reference)
        control_chrf = score_sentence(re.sub("(?i)twenty", "20", control_text), case.control_reference)
        is_carried = occurrences == 1
        is_sound = is_carried and chrf >= control_chrf - MAX_CHRF_LOSS
        counts["carried"] += is_carried
        counts["flagged"] += any(flag.kind == DID_NOT_FIT for flag in translation.flags)
        counts["sound"] += is_sound
        if not is_sound:
            template = translation.source.replace(case.source_item, "…")
            failures[f"{template} → {text} (and not: {control_text})"] += 1

    print(f"{label}: of {len(cases)},", ", ".join(f"{count} {name}" for name, count in counts.items()))
    for failure, count in failures.most_common(MAX_PRINTED_FAILURES):
        print(f"  {count} × {failure}")


def replace_item(translation: str, case: ItemCase) -> tuple[str, int]:
    """Put the familiar word in the item's place, and return that text with the number of times that the item occurred.

    A whole number may also be spelled out. "An" becomes "a", since the familiar words begin with consonants.
    """
    pattern = re.escape(case.target_item)
    if case.target_item.isdigit():
        pattern += rf"|\b{spell_number(int(case.target_item))}\b"
    text, occurrences = re.subn(pattern, case.slot.familiar_target, translation, flags=re.IGNORECASE)
    return re.sub(r"\b([Aa])n ", r"\1 ", text), occurrences


def spell_number(number: int) -> str:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en").format_number(number).text


def measure_confidence(model: str, corpus: str, target_language: str | None) -> None:
    """Print how the confidence correlates with chrF, and the chrF at each level of confidence and with each flag."""
    translator = Translator.load(model, target=target_language)
    pairs = pairs_with_references(read_test_corpus(translator, [corpus]))
    sources = [source for source, _ in pairs]
    references = translator.in_target_script(reference for _, reference in pairs)

    translations = translator.assess(sources)
    texts = [translation.text for translation in translations]
    chrf = np.array(list(map(score_sentence, texts, references)))
    confidence = np.array([100 * translation.confidence for translation in translations])
    beam_scores = [best.score for (best,) in translator.n_best(sources, 1)]

    confidence_correlation = spearmanr(confidence, chrf).statistic
    beam_correlation = spearmanr(beam_scores, chrf).statistic
    print(f"Spearman with chrF: {confidence_correlation:.3f}; the beam's score: {beam_correlation:.3f}")
    for group in np.array_split(np.argsort(confidence), CONFIDENCE_GROUPS):
        print(f"  confidence {confidence[group].mean():.0f}, chrF {chrf[group].mean():.0f}")
    print_chrf_by_flag(translations, chrf)


def print_chrf_by_flag(translations: list[Translation], chrf: np.ndarray) -> None:
    """Print the mean chrF of the translations that have any flag, each kind of flag, or none."""
    flagged = chrf[[bool(translation.flags) for translation in translations]]
    print(f"  any flag: {len(flagged)} of {len(chrf)}, chrF {flagged.mean():.1f}")

    scores_by_kind = defaultdict(list)
    for translation, score in zip(translations, chrf, strict=True):
        if not translation.flags:
            scores_by_kind["no flag"].append(score)
        for kind in {str(flag.kind) for flag in translation.flags}:
            scores_by_kind[kind].append(score)
    for kind, scores in sorted(scores_by_kind.items()):
        print(f"  {kind}: {len(scores)} of {len(chrf)}, chrF {np.mean(scores):.1f}")


class CatalogueText(NamedTuple):
    """This is the singular or the plural of a catalogue's entry."""

    source: str
    translation: str  # the model's
    reference: str  # the catalogue's own


def measure_catalogue(model: str, path: str) -> None:
    """Empty a catalogue and translate it. Print its chrF, its broken placeholders, and `msgfmt`'s exit code."""
    with TemporaryDirectory() as scratch:
        empty_path = Path(scratch, "empty.po")
        translated_path = Path(scratch, "translated.po")
        write_empty_catalogue(path, empty_path)
        Translator.load(model).translate_file(empty_path, translated_path)
        compiled_path = Path(scratch, "translated.mo")
        msgfmt = subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", compiled_path, translated_path])
        texts = list(align_catalogues(polib.pofile(path), polib.pofile(str(translated_path))))

    translations = [text.translation for text in texts]
    references = [text.reference for text in texts]
    chrf = CHRF_METRIC.corpus_score(translations, [references]).score
    with_placeholders = [text for text in texts if list_placeholders(text.source + text.translation)]
    broken_count = sum(
        list_placeholders(text.source) != list_placeholders(text.translation) for text in with_placeholders
    )
    print(
        f"chrF {chrf:.1f} on {len(texts)}; {broken_count} of {len(with_placeholders)} broken; "
        f"msgfmt gave {msgfmt.returncode}"
    )


def write_empty_catalogue(path: str, empty_path: Path) -> None:
    catalogue = polib.pofile(path)
    for entry in catalogue:
        entry.msgstr = ""
        entry.msgstr_plural = dict.fromkeys(entry.msgstr_plural, "")
    catalogue.save(str(empty_path))


def align_catalogues(original: polib.POFile, translated: polib.POFile) -> Iterator[CatalogueText]:
    """Yield each text for which the original catalogue has a translation."""
    for original_entry, translated_entry in zip(original, translated, strict=True):
        if original_entry.translated():
            sources = [original_entry.msgid, original_entry.msgid_plural]
            # An entry with no plural has one form, and `map` stops at the shortest list.
            yield from map(CatalogueText, sources, list_forms(translated_entry), list_forms(original_entry))


def list_forms(entry: polib.POEntry) -> list[str]:
    if entry.msgstr_plural:
        return list(entry.msgstr_plural.values())
    return [entry.msgstr]


def list_placeholders(text: str) -> list[str]:
    return sorted(PLACEHOLDER.findall(text))


def measure_speed(other_source: Path, lines: Path) -> None:
    """Let the two releases take turns, and print this one's times as multiples of the other's."""
    other_rounds = []
    these_rounds = []
    for _ in range(SPEED_ROUNDS):
        other_rounds.append(time_release(other_source, lines))
        these_rounds.append(time_release(THIS_SOURCE, lines))
    for name in these_rounds[0]:
        seconds = np.array([times[name] for times in these_rounds])
        ratios = seconds / [times[name] for times in other_rounds]
        spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
        print(f"{name}: {median(seconds):.2f} s, {median(ratios):.2f} times theirs ({spread})")


def time_release(source: Path, lines: Path) -> dict[str, float]:
    """Return the seconds that the code in this folder takes: as a command, and warmed up with each beam."""
    environment = os.environ | {"PYTHONPATH": str(source)}
    command_seconds = time_call(run_whygrad, ["translate", "--input", lines], environment)
    beam_seconds, greedy_seconds = run_python(["-c", WARM_TIMING_PROGRAM, lines], environment).split()
    return {"whole process": command_seconds, "beam 5": float(beam_seconds), "greedy": float(greedy_seconds)}


def parse_arguments() -> argparse.Namespace:
    """Read the name of a measurement, and its own arguments."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measurements = parser.add_subparsers(dest="measurement", required=True)

    items = measurements.add_parser("items")
    items.add_argument("model")

    confidence = measurements.add_parser("confidence")
    confidence.add_argument("model")
    confidence.add_argument("corpus")
    confidence.add_argument("target_language", nargs="?")

    catalogue = measurements.add_parser("catalogue")
    catalogue.add_argument("model")
    catalogue.add_argument("file")

    speed = measurements.add_parser("speed")
    speed.add_argument("other_source", type=Path)
    speed.add_argument("lines", type=Path)
    return parser.parse_args()


def main() -> None:
    """Run the measurement that was asked for."""
    arguments = parse_arguments()
    if arguments.measurement == "items":
        measure_items(arguments.model)
    elif arguments.measurement == "confidence":
        measure_confidence(arguments.model, arguments.corpus, arguments.target_language)
    elif arguments.measurement == "catalogue":
        measure_catalogue(arguments.model, arguments.file)
    else:
        measure_speed(arguments.other_source, arguments.lines)


if __name__ == "__main__":
    main()
