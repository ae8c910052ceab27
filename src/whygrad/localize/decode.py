"""This is the third step of translating real text: running the model, until its output has every placeholder.

A segment is a source sentence. The model reads a placeholder for each of its protected items, which are things to be
carried over, such as numbers. An attempt is one choice of placeholders. A candidate is a hypothesis of beam search,
read back as text; its faults are the placeholders that are missing, made up or out of order.

The best faultless candidate wins. If there is none, the segment is decoded again with other attempts. If that fails
too, the candidate with the fewest faults is repaired. `recovery` does the reading and the repairing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from whygrad.localize.datatypes import SearchSettings, Segment, SegmentCandidate
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.masks import word_spans
from whygrad.localize.protect import Attempt
from whygrad.localize.protocols import TokenDecoder
from whygrad.localize.recovery import read_hypothesis, repair_candidates

# A segment with more words (or Chinese characters) than this gets only one further attempt, as decoding it is slow.
LONG_SEGMENT_WORDS = 40


@dataclass
class _Progress:
    """This holds what has been found so far for one segment."""

    segment: Segment
    attempts: Iterator[Attempt]  # those not yet tried
    faultless: list[SegmentCandidate] = field(default_factory=list)
    faulty: list[SegmentCandidate] = field(default_factory=list)

    def remaining_attempts(self) -> list[Attempt]:
        """Take all the untried attempts, or only the next if the segment is long."""
        is_long = len(word_spans(self.segment.text)) > LONG_SEGMENT_WORDS
        return list(islice(self.attempts, 1 if is_long else None))

    def least_faulty(self) -> SegmentCandidate:
        return min(self.faulty, key=lambda candidate: candidate.fault_count)


def decode_segments(
    segments: Sequence[Segment],
    attempts: Sequence[Iterator[Attempt]],
    decoder: TokenDecoder,
    finder: ItemFinder,
    search: SearchSettings,
) -> list[list[SegmentCandidate]]:
    """Return from one to `search.n_best` candidates for each segment, the best first.

    `attempts` holds, for each segment, the choices of placeholders to try in turn.
    """
    progresses = list(map(_Progress, segments, attempts))
    first_attempts = [(progress, next(progress.attempts)) for progress in progresses]
    _try_attempts(first_attempts, decoder, finder, search)

    # For the segments whose first attempt failed, the remaining attempts are all decoded in one batch.
    retries: list[tuple[_Progress, Attempt]] = []
    for progress in progresses:
        if not progress.faultless:
            retries += [(progress, attempt) for attempt in progress.remaining_attempts()]
    _try_attempts(retries, decoder, finder, search)

    unsolved = [progress.least_faulty() for progress in progresses if not progress.faultless]
    repaired = iter(repair_candidates(unsolved, decoder))
    return [progress.faultless or [next(repaired)] for progress in progresses]


def _try_attempts(
    jobs: list[tuple[_Progress, Attempt]], decoder: TokenDecoder, finder: ItemFinder, search: SearchSettings
) -> None:
    """Decode each job's segment with that job's attempt, and add the candidates to the segment's progress."""
    encode = decoder.source_tokenizer.encode
    sources = [encode(progress.segment.with_placeholders(attempt)) for progress, attempt in jobs]
    # This is beam search, with minimum Bayes risk (MBR) reranking if the model's config asks for that.
    beams = decoder.search_with_mbr(sources, search.beam, search.length_penalty, search.batch)
    for (progress, attempt), source, hypotheses in zip(jobs, sources, beams, strict=True):
        if progress.faultless:  # An earlier attempt has succeeded.
            continue
        for rank, hypothesis in enumerate(hypotheses):
            looped = hypothesis.ids[-1] != decoder.target_tokenizer.end  # It ran into the length limit.
            if looped and rank > 0 and not progress.faultless:
                break  # Another attempt is more promising than a runner-up that never ended.
            if looped:
                hypothesis = decoder.force_end(source, hypothesis, search.length_penalty)
            candidate = read_hypothesis(hypothesis, progress.segment, attempt, decoder, finder)
            candidate.looped = looped
            if candidate.fault_count:
                progress.faulty.append(candidate)
            else:
                progress.faultless.append(candidate)
            if len(progress.faultless) == search.n_best:
                break
