"""Training D-Attn on one set of reviews, split by time."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from heedful.bundle import Contents
from heedful.errors import UserError
from heedful.evaluation.metrics import Evaluation
from heedful.explain.predictor import Predictor
from heedful.features.lexicon import Lexicon
from heedful.features.splits import Part
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.models.dattn import Dattn, Side
from heedful.models.words import Texts
from heedful.ragged import Ints, Ragged, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tables.table import content_hash
from heedful.tasks.ratings.contest import hold_contest, keys_of, tuned_penalties
from heedful.tasks.ratings.reviews import Reviews
from heedful.tasks.ratings.settings import DattnSettings
from heedful.tasks.ratings.shelf import Shelf
from heedful.tasks.recommenders.events import Events, read_events
from heedful.tasks.recommenders.settings import BY_TIME, read_items
from heedful.tasks.task import Experiment, weights_of
from heedful.tasks.words import save_lexicon, text_tensors

ONE_ITEM_TOGETHER = 8


class Step(NamedTuple):
    user_texts: Texts
    users: Side
    item_texts: Texts
    items: Side
    ratings: Tensor
    own_ratings: Tensor  # of the user texts and then the item texts


class RatingExperiment(Experiment[Dattn, Step]):
    """A training review is predicted from all the other training reviews of its user and its item."""

    settings: DattnSettings
    split = BY_TIME

    def __init__(self, dataset: Dataset, settings: DattnSettings, seed: int) -> None:
        self.settings, summary = settings, dataset.summary
        self.events = events = read_events(dataset, "reviews", settings, seed, "rating")
        order = np.lexsort((content_hash(events.table.frame[["user_id", "item_id"]]), events.times))
        self.reviews = reviews = reviews_of(events, dataset, settings.window).take(order)
        parts = events.split(settings, summary)[order]
        self.parts = {part: np.flatnonzero(parts == part) for part in Part}
        words = [words_of(text, settings.review_words) for text in reviews.texts]
        summary.count("reviews with no text", sum(not text for text in words))
        self.pretrained = settings.read_word_vectors(words, dataset)
        self.vocabulary = Vocabulary.of(word for text in words for word in text)
        self.words = Ragged.from_lists(map(self.vocabulary.known_rows, words))
        self.store(self.parts[Part.TRAINING])
        if self.stored.scale[1] == 0:
            raise UserError(
                f"{events.table.origin}: every training 'rating' is the same, so there is nothing to learn."
            )
        is_copy = self.stored.copies_in(reviews.users, reviews.items, reviews.keys)
        for part in (Part.VALIDATION, Part.TEST):
            summary.leave_out(
                "held-out reviews that copy a training review, from measuring", is_copy[self.parts[part]].sum()
            )
            self.parts[part] = self.parts[part][~is_copy[self.parts[part]]]
            if not len(self.parts[part]):
                raise UserError(
                    f"Every {part.name.lower()} review copies a training review's text. Is `text` the right column?"
                )
        self.penalties = tuned_penalties(self.stored, reviews.take(self.parts[Part.VALIDATION]))

    def store(self, rows: Ints) -> None:
        """`rows` are the oldest reviews, so a stored review has the same row here as among all."""
        self.stored, vocabulary = self.reviews.take(rows), self.vocabulary
        texts = [[vocabulary[word] for word in self.words[row].tolist()] for row in rows]
        self.lexicon = Lexicon.fit(texts, self.settings.min_count, self.pretrained)
        self.texts = Ragged.from_lists(map(self.lexicon.rows, texts))

    def refitting(self) -> RatingExperiment | None:
        if not self.settings.refit:
            return None
        again = copy.copy(self)
        again.parts = {Part.TRAINING: np.arange(len(self.reviews.ratings))}
        again.store(again.parts[Part.TRAINING])
        return again

    def new_network(self, rng: np.random.Generator) -> Dattn:
        return Dattn(self.settings, self.settings.word_embedding(self.lexicon, self.pretrained))

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        """Reviews of one item share its tower's text, so a step takes them in runs."""
        rows = rng.permutation(self.parts[part])
        return self.steps_of_runs(rows[np.argsort(self.reviews.items[rows], kind="stable")], ONE_ITEM_TOGETHER, rng)

    def batch(self, examples: Ints, rng: np.random.Generator) -> Step:
        reviews, stored = self.reviews, self.stored
        own_keys = reviews.keys[examples, None]
        user_rows, users = self.side_of(stored.by_user, reviews.users[examples], own_keys)
        item_rows, items = self.side_of(stored.by_item, reviews.items[examples], own_keys)
        user_texts, item_texts = (text_tensors(self.texts.take(rows)) for rows in (user_rows, item_rows))
        ratings, own_ratings = (
            torch.from_numpy(stored.standardised(reviews.ratings[rows])).float()
            for rows in (examples, np.concatenate([user_rows, item_rows]))
        )
        return Step(user_texts, users, item_texts, items, ratings, own_ratings)

    @staticmethod
    def side_of(shelf: Shelf, owners: Ints, hidden_keys: Ints) -> tuple[Ints, Side]:
        """The distinct reviews to encode, and each example's places among them."""
        hand = shelf.hand(owners, hidden_keys)
        distinct = sorted_set(hand.rows)
        return distinct, hand.side(shelf.residuals[hand.rows], np.searchsorted(distinct, hand.rows))

    def loss(self, network: Dattn, batch: Step) -> Tensor:
        ratings, openness, readings = network(*batch[:4])
        misreading = (readings - batch.own_ratings[:, None]).square().mean()
        penalties = self.settings.sparsity * openness + self.settings.own_rating_loss * misreading
        return (ratings - batch.ratings).square() + penalties

    def validation_loss(self, network: Dattn, batch: Step) -> Tensor:
        low, high = self.stored.standardised(np.array(self.stored.range))
        return (network(*batch[:4]).ratings.clamp(low, high) - batch.ratings).square()

    def contents(self, network: Dattn) -> Contents:
        contents = Contents(weights_of(network), facts={"baselines": list(self.penalties)})
        self.events.save(contents, self.events.times <= np.sort(self.events.times)[len(self.stored.ratings) - 1])
        self.stored.save(contents)
        save_lexicon(self.lexicon, contents)
        return contents

    def contest(self, predictor: Predictor, contents: Contents) -> Evaluation:
        return hold_contest(predictor, self.stored, self.reviews.take(self.parts[Part.TEST]), self.penalties)


def reviews_of(events: Events, dataset: Dataset, window: int) -> Reviews:
    table = events.table
    titles = (
        read_items(dataset.tables["items"], dataset.summary)["title"].to_dict() if dataset.tables.get("items") else {}
    )
    items = Vocabulary.of([*table["item_id"].unique(), *titles])
    dataset.summary.count("items", len(items))
    columns = (events.users, items.rows(table["item_id"]), table.numbers("rating"), keys_of(table))
    return Reviews(
        events.user_ids, items, [titles.get(item) or item for item in items], *columns, table["text"].tolist(), window
    )
