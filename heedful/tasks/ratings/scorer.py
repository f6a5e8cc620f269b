"""Reads a request for ratings, and scores its candidates under masks over the user's reviews and each item's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.bundle import Contents
from heedful.errors import RequestError
from heedful.explain.bare import BareScores, Fields
from heedful.explain.cancellation import stop_if_unwanted
from heedful.explain.nodes import Node, node
from heedful.explain.scorer import Attended, Inputs, Reading, Scorer, Trial
from heedful.features.text import words_of
from heedful.models.dattn import Dattn, Encoded, Side
from heedful.ragged import Bools, Floats, Ints, sorted_set
from heedful.ranking import best_first
from heedful.tasks.history import escaped, history_of, is_known_item, latest_of_each, within_window
from heedful.tasks.ratings.bare import BareRater
from heedful.tasks.ratings.library import Library
from heedful.tasks.ratings.request import RatingRequest, Review
from heedful.tasks.ratings.reviews import NO_KEY, Reviews, Written
from heedful.tasks.ratings.settings import DattnSettings
from heedful.tasks.ratings.shelf import Hand
from heedful.tasks.task import to_device, with_weights
from heedful.tasks.words import load_lexicon

PAIRS_A_PASS = 2_048
NO_COLUMN = -1
MADE_UP_REVIEWS = (
    "Poor quality, and it broke after a week. I sent it back.",
    "Works great and is easy to use. I love it.",
)


@dataclass(frozen=True)
class Holding:
    """One side's hand for each candidate, with each review's residual and its column in a keep-mask."""

    hand: Hand
    residuals: Floats
    columns: Ints
    older_columns: Ints

    def under(self, keep: Bools, masks: Ints, labels: Ints) -> tuple[Hand, Floats]:
        """A row for each pair of a mask and a label. `keep` has a last column for NO_COLUMN, which is never kept."""
        hand, older = self.hand, keep[masks, self.older_columns[labels]]
        mask = hand.mask[labels] & keep[masks[:, None], self.columns[labels]]
        sums = (older * values[labels] for values in (hand.older_residuals, hand.older_counts))
        return Hand(hand.rows[labels], mask, *sums), self.residuals[labels]


@dataclass(frozen=True)
class Opinions:
    candidates: list[str]
    written: list[Written]
    user: Holding  # its rows are places in `written`
    item: Holding  # its rows are stored reviews
    encode: Callable[[Sequence[Sequence[str]]], Encoded]

    @cached_property
    def sent(self) -> list[int]:
        return [n for n, entry in enumerate(self.written) if entry.row is None]

    @cached_property
    def encoded(self) -> Encoded:
        """The reviews that came with the request, once for its scores, evidence and effects."""
        return self.encode([self.written[n].words for n in self.sent])


class RatingScorer(Scorer[RatingRequest, Opinions]):
    request_type = RatingRequest
    BARE_FIELDS = frozenset({"user_id", "history", "candidates"})

    def __init__(self, contents: Contents, settings: DattnSettings, device: torch.device) -> None:
        self.reviews, self.device, lexicon = Reviews.load(contents, settings.window), device, load_lexicon(contents)
        self.network = network = with_weights(Dattn(settings, settings.word_embedding(lexicon)), contents, device)
        self.reads_text = settings.text
        self.user_library, self.item_library = (
            Library(network, tower, lexicon, self.reviews.texts, settings) for tower in (network.user, network.item)
        )
        self.bare = BareRater(network, self.reviews, self.user_library, self.item_library)

    def read(self, request: RatingRequest) -> Reading[Opinions]:
        reviews, inputs = self.reviews, Inputs()
        candidates = distinct_candidates(request, reviews, inputs)
        user, items = reviews.user_ids.row(request.user_id), reviews.item_ids.rows(candidates)
        entries = [
            (p, self._written(p, entry)) for p, entry in history_of(request, reviews.user_ids, self._stored, inputs)
        ]
        used = latest_of_each(within_window(entries, reviews.window, inputs), inputs)
        for pointer, entry in used:
            if entry.row is None:
                self.user_library.ignore_unread(pointer, entry.text, entry.words, inputs)
                if entry.item_id not in reviews.item_ids:
                    inputs.ignore(f"{pointer}/item_id", "not an item that this model knows, so only the review counts")

        # The review being predicted may be stored or in the request. It and its copies are in neither tower.
        own = reviews.by_user.reviews[user % len(reviews.by_user.reviews)]
        stored_keys = dict(zip(reviews.items[own].tolist(), reviews.keys[own].tolist(), strict=True))
        given_keys = {entry.item_id: entry.key for _, entry in entries}
        pairs = [
            (stored_keys.get(row, NO_KEY), given_keys.get(id_, NO_KEY))
            for id_, row in zip(candidates, items.tolist(), strict=True)
        ]
        hidden = np.array(pairs, dtype=np.int64).reshape(-1, 2)

        older_of = np.full(len(items), user if request.history is None else -1)
        user_holding = self._user_holding(used, reviews.by_user.hand(older_of, hidden), hidden, inputs)
        opinions = Opinions(
            candidates,
            [entry for _, entry in used],
            user_holding,
            self._item_holding(candidates, items, hidden, inputs),
            self.user_library.encode,
        )
        return Reading(inputs, np.arange(len(candidates)), len(candidates), opinions)

    def _stored(self, user: int) -> list[Written]:
        reviews, shelf = self.reviews, self.reviews.by_user
        return [
            Written(
                reviews.item_ids[reviews.items[n]],
                reviews.ratings[n],
                reviews.texts[n],
                reviews.keys[n],
                shelf.residuals[n],
                n,
            )
            for n in shelf.reviews[user][-reviews.window :].tolist()
        ]

    def _written(self, pointer: str, entry: Review | Written) -> Written:
        if isinstance(entry, Written):
            return entry
        if not self.reviews.allows(entry.rating):
            scale = "{:g} to {:g}".format(*self.reviews.range)
            raise RequestError(f"{pointer}/rating", f"This is far outside the model's scale, which is {scale}.")
        stop_if_unwanted()
        written = self.reviews.sent(entry.item_id, entry.rating, entry.text or "")
        return written._replace(words=written.words[: self.user_library.limit + 1])

    def _user_holding(self, used: list[tuple[str, Written]], stored: Hand, hidden: Ints, inputs: Inputs) -> Holding:
        """One more place than there are reviews, never in use, so that the hand is never empty."""
        keys = np.array([*(entry.key for _, entry in used), NO_KEY], dtype=np.int64)
        mask = (keys[None, :, None] != hidden[:, None]).all(-1) & (np.arange(len(keys)) < len(used))
        columns = np.full(len(keys), NO_COLUMN)
        for n, ((pointer, _), is_used) in enumerate(zip(used, mask.any(0).tolist(), strict=False)):
            if is_used or not len(mask):
                columns[n] = inputs.use(pointer)
            else:
                inputs.ignore(pointer, "the review being predicted, or a copy of it")
        older = inputs.use("/stored/older_reviews") if stored.older_counts.any() else NO_COLUMN
        residuals = np.array([*(entry.residual for _, entry in used), 0])
        rows, residuals, columns = (
            values[None].repeat(len(mask), 0) for values in (np.arange(len(keys)), residuals, columns)
        )
        return Holding(
            stored._replace(rows=rows, mask=mask), residuals.astype(float), columns, np.full(len(mask), older)
        )

    def _item_holding(self, candidates: list[str], items: Ints, hidden: Ints, inputs: Inputs) -> Holding:
        hand, stems = self.reviews.by_item.hand(items, hidden), [f"/stored/items/{escaped(id_)}" for id_ in candidates]
        columns = np.full(hand.rows.shape, NO_COLUMN)
        places = zip(hand.mask.nonzero()[0].tolist(), hand.rows[hand.mask].tolist(), strict=True)
        columns[hand.mask] = [inputs.use(f"{stems[n]}/reviews/{row}") for n, row in places]
        older = [
            inputs.use(f"{stem}/older_reviews") if n else NO_COLUMN
            for stem, n in zip(stems, hand.older_counts, strict=True)
        ]
        return Holding(hand, self.reviews.by_item.residuals[hand.rows], columns, np.array(older, dtype=np.int64))

    def score(self, trials: Sequence[Trial[Opinions]]) -> list[Floats]:
        if len(trials) > 1:  # so that stored reviews are encoded in few passes
            self.item_library.stored(
                np.concatenate([t.reading.content.item.hand.rows[t.labels].ravel() for t in trials])
            )
            rows = [entry.row for trial in trials for entry in trial.reading.content.written if entry.row is not None]
            self.user_library.stored(np.array(rows, dtype=np.int64))
        shapes = [(len(trial.keep), len(trial.labels)) for trial in trials]
        return [self._score(t, *np.indices(s).reshape(2, -1)).reshape(s) for t, s in zip(trials, shapes, strict=True)]

    def effects(self, trial: Trial[Opinions], columns: Sequence[int]) -> Floats:
        """An item's review bears on that item alone, so most pairs of a removal and a label need no score."""
        opinions, n_labels = trial.reading.content, len(trial.labels)
        bears = np.zeros((trial.keep.shape[1] + 1, n_labels), dtype=bool)
        for holding in (opinions.user, opinions.item):
            bears[np.column_stack([holding.columns, holding.older_columns])[trial.labels].T, np.arange(n_labels)] = True
        masks, places = np.vstack([np.ones(n_labels, dtype=bool), bears[columns]]).nonzero()
        keep = trial.keep.repeat(len(columns) + 1, 0)
        keep[1 + np.arange(len(columns)), columns] = False
        scores, effects = (
            self._score(Trial(trial.reading, keep, trial.labels), masks, places),
            np.zeros((len(keep), n_labels)),
        )
        effects[masks, places] = scores[places] - scores
        return effects[1:]

    def score_bare(self, requests: Sequence[Fields]) -> BareScores | None:
        return self.bare.scores(requests)

    def _score(self, trial: Trial[Opinions], masks: Ints, places: Ints) -> Floats:
        """For each pair of a mask and a place among the trial's labels."""
        opinions, keep, labels = trial.reading.content, with_no_column(trial.keep), trial.labels[places]
        passes = (slice(start, start + PAIRS_A_PASS) for start in range(0, len(masks), PAIRS_A_PASS))
        return np.concatenate([[], *(self._rate(*self._towers(opinions, keep, masks[p], labels[p])) for p in passes)])

    def _towers(self, opinions: Opinions, keep: Bools, masks: Ints, labels: Ints) -> list[tuple[Tensor, Side]]:
        """What the user tower and the item tower are given."""
        stop_if_unwanted()
        vectors = self.user_library.stored(np.array([*(entry.row or 0 for entry in opinions.written), 0]))
        if opinions.sent:
            vectors[torch.tensor(opinions.sent)] = opinions.encoded.vectors
        self.item_library.stored(opinions.item.hand.rows[sorted_set(labels)].ravel())
        hands = (holding.under(keep, masks, labels) for holding in (opinions.user, opinions.item))
        users, items = (to_device(hand.side(residuals, hand.rows), self.device) for hand, residuals in hands)
        return [(vectors, users), (self.item_library.vectors, items)]

    def _rate(self, user: tuple[Tensor, Side], item: tuple[Tensor, Side]) -> Floats:
        return self.reviews.on_scale(self.network.rate(*user, *item).double().cpu().numpy())

    def attended(self, trial: Trial[Opinions]) -> Attended | None:
        """The words of the review with the largest effect, by their local gates."""
        opinions, label = trial.reading.content, trial.labels[0]
        texts = ([entry.text for entry in opinions.written], self.reviews.texts)
        reviews = [
            (tower, place, holding.columns[label, place], texts[tower][holding.hand.rows[label, place]])
            for tower, holding in enumerate((opinions.user, opinions.item))
            for place in np.flatnonzero(holding.hand.mask[label])
        ]
        if not (reviews and self.reads_text):
            return None
        tower, place, _, text = reviews[np.abs(self.effects(trial, [column for _, _, column, _ in reviews])).argmax()]
        library = (self.user_library, self.item_library)[tower]

        def score(masks: Bools) -> Floats:
            pairs = np.zeros(len(masks), dtype=np.int64)
            towers = self._towers(opinions, with_no_column(trial.keep), pairs, pairs + label)
            vectors, side = towers[tower]
            vectors, side = (
                vectors[side.rows[0]],
                side._replace(rows=torch.arange(side.rows.shape[1], device=self.device).repeat(len(masks), 1)),
            )
            side.rows[:, place] = len(vectors) + torch.arange(len(masks), device=self.device)
            towers[tower] = (torch.cat([vectors, library.without_words(text, masks)]), side)
            return self._rate(*towers)

        return Attended("word", library.encode([words_of(text)]).local_gates.cpu().numpy(), score)

    def evidence(self, trial: Trial[Opinions]) -> list[list[Node]]:
        opinions, pointers, reviews = trial.reading.content, trial.reading.inputs.pointers, self.reviews
        keep, masks = with_no_column(trial.keep), np.zeros_like(trial.labels)
        users, items = (holding.under(keep, masks, trial.labels)[0] for holding in (opinions.user, opinions.item))
        own = [
            node(
                "user_review",
                input=None if column == NO_COLUMN else pointers[column],
                id=entry.item_id,
                name=f"{self._title(entry.item_id)}, rated {entry.rating:g}",
                text=self.user_library.shown(entry.text),
                parts=words,
            )
            for entry, column, words in zip(
                opinions.written, opinions.user.columns[0].tolist(), self._own_words(opinions), strict=False
            )
        ]
        trees = [[own[n] for n in mask.nonzero()[0].tolist()] for mask in users.mask]
        self._add_older(trees, "user_review", users, opinions.user.older_columns[trial.labels], pointers)
        rows, columns = items.rows[items.mask].tolist(), opinions.item.columns[trial.labels][items.mask].tolist()
        words = self.item_library.stored_words(rows) if self.reads_text else [None] * len(rows)
        ids, ratings = [opinions.candidates[label] for label in trial.labels.tolist()], reviews.ratings[rows].tolist()
        for n, row, column, rating, parts in zip(
            items.mask.nonzero()[0].tolist(), rows, columns, ratings, words, strict=True
        ):
            trees[n].append(
                node(
                    "item_review",
                    input=pointers[column],
                    id=ids[n],
                    name=f"Rated {rating:g}",
                    text=self.item_library.shown(reviews.texts[row]),
                    parts=parts,
                )
            )
        self._add_older(trees, "item_review", items, opinions.item.older_columns[trial.labels], pointers)
        return trees

    def _own_words(self, opinions: Opinions) -> list[Any]:
        if not self.reads_text:
            return [None] * len(opinions.written)
        library, sent = self.user_library, [opinions.written[n] for n in opinions.sent]
        stored = iter(library.stored_words([entry.row for entry in opinions.written if entry.row is not None]))
        new = iter(
            library.leading_words([w.text for w in sent], [w.words for w in sent], opinions.encoded) if sent else []
        )
        return [next(new if entry.row is None else stored) for entry in opinions.written]

    @staticmethod
    def _add_older(trees: list[list[Node]], kind: str, hand: Hand, columns: Ints, pointers: list[str]) -> None:
        for tree, count, column in zip(trees, hand.older_counts.tolist(), columns.tolist(), strict=True):
            if count:
                tree.append(
                    node(kind, input=pointers[column], name=f"The ratings of {count:,.0f} older reviews", text="")
                )

    def _title(self, item_id: str) -> str:
        return self.reviews.titles[self.reviews.item_ids.row(item_id)] if item_id in self.reviews.item_ids else item_id

    def label(self, reading: Reading[Opinions], row: int) -> tuple[str, str | None]:
        return reading.content.candidates[row], self._title(reading.content.candidates[row])

    def example(self) -> dict[str, Any]:
        reviews = self.reviews
        popular = [reviews.item_ids[row] for row in best_first(np.bincount(reviews.items), 5)]
        library, texts = self.user_library, list(MADE_UP_REVIEWS)
        if self.reads_text and not all(word in library.lexicon.words for word in words_of(" ".join(texts))):
            words = library.telling_words(12)
            texts = [" ".join(words[0::2]).capitalize(), " ".join(words[1::2]).capitalize()]
        opinions = zip(popular[3:], reviews.range, texts, strict=False)
        history = [{"item_id": item, "rating": rating, "text": text} for item, rating, text in opinions]
        return {"history": history, "candidates": popular[:3]}

    def directory(self) -> dict[str, str]:
        return dict(zip(self.reviews.item_ids, self.reviews.titles, strict=True))


def with_no_column(keep: Bools) -> Bools:
    return np.concatenate([keep, np.zeros((len(keep), 1), dtype=bool)], axis=1)


def distinct_candidates(request: RatingRequest, reviews: Reviews, inputs: Inputs) -> list[str]:
    chosen: dict[str, None] = {}
    for position, item in enumerate(request.candidates):
        if item in chosen:
            inputs.ignore(f"/candidates/{position}", "repeated")
        else:
            reason = "not an item that this model knows, so it is rated from the user alone"
            is_known_item(f"/candidates/{position}", item in reviews.item_ids, reason, inputs)
        chosen[item] = None
    excluded = set(request.exclude)
    return [item for item in chosen if item not in excluded]
