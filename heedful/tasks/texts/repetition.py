"""How often a generator gives away a text that few groups wrote."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from heedful.evaluation.sections import Section
from heedful.features.privacy import MIN_PATIENTS
from heedful.features.text import words_of
from heedful.ragged import Ints
from heedful.tasks.texts.pairs import Pairs

PASSAGE = 10  # words


def passages_of(text: str) -> set[tuple[str, ...]]:
    """The whole text and its runs of words, whatever their case and punctuation."""
    words = tuple(words_of(text))
    return {words, *(words[start : start + PASSAGE] for start in range(len(words) - PASSAGE + 1))}


def repetition(
    pairs: Pairs, rows: Ints, written: list[str], sample: Ints, rewritten: list[str]
) -> tuple[dict[str, float], Section]:
    """From the texts that were written for the held-out `rows`, and for a `sample` of the training sources."""
    assert pairs.trained_on is not None
    references = pairs.texts[pairs.references.take(rows).values]
    wanted = set[tuple[str, ...]]().union(*map(passages_of, (*written, *rewritten, *references)))
    groups, people, training = defaultdict(set), pairs.authors, pairs.references.take(pairs.trained_on)
    for text, group in zip(pairs.texts[training.values], people[pairs.trained_on][training.owners], strict=True):
        for passage in passages_of(text) & wanted:
            groups[passage].add(group)

    def authors(text: str) -> set[int]:
        """The groups whose rare passages it holds."""
        return {group for own in passages_of(text) if len(groups[own]) < MIN_PATIENTS for group in groups[own]}

    def share(texts: Iterable[str]) -> float:
        return float(np.mean([bool(authors(text)) for text in texts]))

    own = float(np.mean([group in authors(text) for text, group in zip(rewritten, people[sample], strict=True)]))
    figures = {"repeats_rare_text": (new := share(written)), "repeats_own_rare_text": own}
    paragraphs = [
        f"For held-out sources, the model repeats a rare training text {new:.1%} of the time, where their "
        f"own references do so {share(references):.1%} of the time. Given one of {len(sample):,} training sources "
        f"again, it repeats a rare text of that source's own group {own:.1%} of the time.",
        f"A repeat is a whole text, or {PASSAGE} words in a row, that fewer than {MIN_PATIENTS} training groups have. "
        "A right answer counts too, even if it was copied from the source. Whoever can "
        "call the model or read its bundle may obtain such texts.",
    ]
    return figures, Section(title="Repeating training texts", paragraphs=paragraphs)
