"""D-Attn as a ratings model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from heedful.bundle import Contents
from heedful.explain.cases import Targets
from heedful.explain.effects import effects_of
from heedful.explain.inputs import Inputs
from heedful.explain.masks import Masks
from heedful.explain.nodes import Node
from heedful.explain.scorer import Attended
from heedful.features.lexicon import Lexicon
from heedful.features.splits import Part
from heedful.features.text import words_of
from heedful.features.vocabulary import Vocabulary
from heedful.models.attention import FAST_GAIN
from heedful.models.dattn import Dattn, DattnShape, Side
from heedful.models.words import Texts
from heedful.ragged import Bools, Floats, Ints, Ragged, is_among, offsets_of, sorted_set
from heedful.tables.dataset import Dataset
from heedful.tasks.model import Model, to_device
from heedful.tasks.ratings.cases import RatingCases
from heedful.tasks.ratings.review_encoder import ReviewEncoder, gates_of, leading_words
from heedful.tasks.ratings.review_evidence import add_older, item_review_nodes, user_review_nodes
from heedful.tasks.ratings.review_index import ReviewIndex, ReviewSets
from heedful.tasks.ratings.settings import RatingSettings
from heedful.tasks.ratings.task import MADE_UP_REVIEWS, RatingTask
from heedful.tasks.settings import Range, Settings, Space
from heedful.tasks.words import WordSettings, ignore_unread_words, load_lexicon, save_lexicon, text_tensors

ONE_ITEM_TOGETHER = 8
PAIRS_A_PASS = 4_096


class DattnSettings(DattnShape, WordSettings, RatingSettings):
    # Two towers of near-zero vectors are a saddle of the dot product, which larger word vectors leave sooner.
    WORD_GAIN: ClassVar[float] = FAST_GAIN
    PAPER: ClassVar[Mapping[str, Any]] = {
        "biases": False,
        "pooling": "max",
        "sparsity": 0.0,
        "own_rating_loss": 0.0,
        "word_dropout": 0.0,
        "averaging": 0.0,
    }

    epochs: int = Settings.with_default("epochs", 12)
    learning_rate: float = Settings.with_default("learning_rate", 0.003)
    min_count: int = Field(5, ge=1, description="A word in fewer training texts than this is not learned.")
    sparsity: float = Field(0.05, ge=0, description="The penalty on the mean attention gate.")
    own_rating_loss: float = Field(
        0.5, ge=0, description="Weight of the auxiliary loss that predicts each review's rating from its words."
    )

    def search(self) -> Space:
        return super().search() | {
            "filters": (4, 8, 16, 32),
            "dropout": Range(0, 0.6),
            "word_dropout": Range(0, 0.4),
            "own_rating_loss": Range(0, 1),
        }


class Step(NamedTuple):
    user_texts: Texts
    users: Side
    item_texts: Texts
    items: Side
    ratings: Tensor
    own_ratings: Tensor  # of the user texts and then the item texts


class Encoded(NamedTuple):
    cases: RatingCases
    user_vectors: Tensor  # for each of `cases.user_reviews`, and one more for padding
    words: Ragged  # of those that were sent, and empty for the others
    gates: Floats  # [2, words]


def side_of(sets: ReviewSets, residuals: Floats, rows: Ints) -> Side:
    """With each of the newest reviews' residual, and the row of its vector."""
    newest, (older_residuals, older_counts) = sets.newest, sets.older.T
    sums = (np.bincount(newest.owners, residuals, len(newest)) + older_residuals, newest.lengths + older_counts)
    return Side(*map(torch.from_numpy, (*Ragged(rows, newest.offsets).padded(), *np.array(sums, dtype=np.float32))))


class DattnModel(Model[RatingTask, Dattn, Encoded]):
    TASK, SETTINGS = RatingTask, DattnSettings

    def read_tables(self, dataset: Dataset) -> None:
        words = [words_of(text, self.settings.review_words) for text in self.split.examples.texts]
        dataset.summary.count("reviews with no text", sum(not text for text in words))
        self.pretrained = self.settings.read_word_vectors(words, dataset)
        self.vocabulary = Vocabulary.of(word for text in words for word in text)
        self.words = Ragged.from_lists(map(self.vocabulary.known_rows, words))

    def fit_encoders(self) -> None:
        texts = [self.vocabulary.array[self.words[row]].tolist() for row in self.split.parts[Part.TRAINING]]
        self.lexicon = Lexicon.fit(texts, self.settings.min_count, self.pretrained)
        self.texts = Ragged.from_lists(map(self.lexicon.rows, texts))

    def save(self, contents: Contents, network: Dattn) -> None:
        save_lexicon(self.lexicon, contents)

    def load(self, contents: Contents) -> None:
        self.lexicon, self.pretrained = load_lexicon(contents), None

    def build(self) -> Dattn:
        return Dattn(self.settings, self.settings.word_embedding(self.lexicon, self.pretrained))

    def without_users(self, users: Ints) -> Self:
        """Also without the words that only their reviews hold, such as a name that they signed."""
        later, reviews, words = super().without_users(users), self.task.stored.reviews, self.lexicon.words
        theirs = (reviews.texts[row] for row in np.flatnonzero(is_among(reviews.users, users)))
        own = {word for text in theirs for word in words_of(text) if word in words}
        for text in takewhile(lambda _: own, later.task.stored.reviews.texts):
            own.difference_update(words_of(text))
        later.lexicon = replace(
            self.lexicon, words=Vocabulary(f" {row}" if word in own else word for row, word in enumerate(words))
        )
        for table in (later.network.words.learned.weight, later.network.words.pretrained):
            if table is not None:
                table[[row for row in words.known_rows(own) if row < len(table)]] = 0
        return later

    def plan(self, part: Part, rng: np.random.Generator) -> list[Ints]:
        """Reviews of one item share its tower's text, so a step takes them in runs."""
        rows = rng.permutation(self.split.parts[part])
        return self.steps_of_runs(
            rows[np.argsort(self.split.examples.items[rows], kind="stable")], ONE_ITEM_TOGETHER, rng
        )

    def collate(self, examples: Ints, rng: np.random.Generator) -> Step:
        reviews, stored = self.split.examples, self.task.stored
        own_keys = reviews.keys[examples, None]
        user_rows, users = self.training_side(stored.by_user, reviews.users[examples], own_keys)
        item_rows, items = self.training_side(stored.by_item, reviews.items[examples], own_keys)
        user_texts, item_texts = (text_tensors(self.texts.take(rows)) for rows in (user_rows, item_rows))
        ratings, own_ratings = (
            torch.from_numpy(stored.scale.standardised(reviews.ratings[rows])).float()
            for rows in (examples, np.concatenate([user_rows, item_rows]))
        )
        return Step(user_texts, users, item_texts, items, ratings, own_ratings)

    @staticmethod
    def training_side(index: ReviewIndex, owners: Ints, hidden_keys: Ints) -> tuple[Ints, Side]:
        """The distinct reviews to encode, of which padding takes the first, and each example's places among them."""
        sets = index.sets(owners, hidden_keys)
        rows = sets.newest.values
        distinct = sorted_set(rows) if len(rows) else np.zeros(1, dtype=np.int64)
        return distinct, side_of(sets, index.residuals[rows], np.searchsorted(distinct, rows))

    def loss(self, network: Dattn, step: Step) -> Tensor:
        ratings, openness, readings = network(*step[:4])
        misreading = (readings - step.own_ratings[:, None]).square().mean()
        penalties = self.settings.sparsity * openness + self.settings.own_rating_loss * misreading
        return (ratings - step.ratings).square() + penalties

    def validation_loss(self, network: Dattn, step: Step) -> Tensor:
        scale = self.task.stored.scale
        low, high = scale.standardised(np.array([scale.low, scale.high]))
        return (network(*step[:4]).ratings.clamp(low, high) - step.ratings).square()

    @cached_property
    def encoders(self) -> list[ReviewEncoder]:
        """The user tower's and the item tower's."""
        shared = (self.lexicon, self.task.stored.reviews.texts, self.settings.review_words)
        return [ReviewEncoder(self.network, tower, *shared) for tower in (self.network.user, self.network.item)]

    def encode(self, cases: RatingCases) -> Encoded:
        reviews, pointers, limit = cases.user_reviews, cases.user_inputs.pointers, self.settings.review_words
        sent, stored_rows = np.flatnonzero(reviews.rows < 0), np.append(reviews.rows.clip(0), 0)
        vectors, lengths = self.encoders[0].holding(stored_rows)[self.tensor(stored_rows)], np.zeros_like(reviews.rows)
        texts = [self.lexicon.rows(words[:limit]) for words in reviews.words[sent]]
        for position, pointer, rows in (
            zip(sent, pointers.written(sent), texts, strict=True) if self.settings.text else ()
        ):
            is_cut = len(reviews.words[position]) > limit
            ignore_unread_words(
                cases.inputs, pointers.cases[position], f"{pointer}/text", reviews.texts[position], rows, is_cut
            )
        words, gates = Ragged.from_lists(texts), cast(Floats, np.zeros((2, 0)))
        if texts:
            encoded = self.encoders[0].encode(words)
            vectors[self.tensor(sent)], gates, lengths[sent] = encoded.vectors, gates_of(encoded), words.lengths
        return Encoded(cases, vectors, Ragged(words.values, offsets_of(lengths)), gates)

    def user_side(self, batch: Encoded, masks: Masks, owners: Ints, candidates: Ints) -> tuple[Tensor, Side]:
        sets = batch.cases.user_sets(masks, owners, candidates)
        side = side_of(sets, batch.cases.user_reviews.residuals[sets.newest.values], sets.newest.values)
        return batch.user_vectors, to_device(side, self.device)

    def item_side(self, batch: Encoded, masks: Masks, owners: Ints, candidates: Ints) -> tuple[Tensor, Side]:
        sets = batch.cases.item_sets(masks, owners, candidates)
        rows = batch.cases.item_reviews.values[sets.newest.values]
        side = side_of(sets, self.task.stored.by_item.residuals[rows], rows)
        return self.encoders[1].holding(rows), to_device(side, self.device)

    def work(self, batch: Encoded, masks: Masks, n_targets: Ints) -> Floats:
        return n_targets / PAIRS_A_PASS

    def score(self, batch: Encoded, masks: Masks, targets: Targets) -> Floats:
        """Each tower reads each distinct set of reviews once."""
        owners, candidates, outputs = targets.rows.owners, targets.rows.values, []
        towers = ((self.network.user, self.user_side), (self.network.item, self.item_side))
        for (tower, side), keys in zip(towers, batch.cases.set_keys(masks, owners, candidates), strict=True):
            _, firsts, sets = np.unique(keys, return_index=True, return_inverse=True)
            vectors, terms = tower(*side(batch, masks, owners[firsts], candidates[firsts]))
            outputs.append((vectors[self.tensor(sets)], terms[self.tensor(sets)]))
        return self.task.stored.scale.restored(self.network.meet(*outputs).double().cpu().numpy())

    def evidence(self, batch: Encoded, mask: Masks, targets: Targets) -> list[list[Node]]:
        cases, pairs, (users, items) = batch.cases, (targets.rows.owners, targets.rows.values), self.encoders
        (own, own_older), (theirs, their_older) = cases.user_sets(mask, *pairs), cases.item_sets(mask, *pairs)
        positions = sorted_set(own.values)
        nodes = user_review_nodes(cases, positions, users, self.user_words(batch, positions))
        trees = [[nodes[n] for n in np.searchsorted(positions, own[target]).tolist()] for target in range(len(own))]
        add_older(trees, "user_review", cases.user_older, own_older, targets)
        rows, ids = cases.item_reviews.values[theirs.values].tolist(), targets.labels[pairs[1]][theirs.owners].tolist()
        words = items.stored_words(rows) if self.settings.text else [None] * len(rows)
        nodes = item_review_nodes(cases, theirs.values, ids, self.task.stored.reviews.ratings, items, words)
        for target, tree in enumerate(trees):
            tree += nodes[theirs.offsets[target] : theirs.offsets[target + 1]]
        add_older(trees, "item_review", cases.item_older, their_older, targets)
        return trees

    def user_words(self, batch: Encoded, positions: Ints) -> list[Any]:
        if not self.settings.text:
            return [None] * len(positions)
        reviews = batch.cases.user_reviews
        rows = reviews.rows[positions]
        sent, stored = positions[rows < 0], iter(self.encoders[0].stored_words(rows[rows >= 0].tolist()))
        places = batch.words.positions(sent)
        words, gates = places.mapped(batch.words.values), batch.gates[:, places.values]
        new = iter(leading_words(reviews.texts[sent].tolist(), words, gates) if len(sent) else ())
        return [next(new if row < 0 else stored) for row in rows]

    def attended(self, batch: Encoded, inputs: Inputs, mask: Masks, target: Targets) -> Attended | None:
        """The words of the review with the largest effect, by their local gates. A removed word is an unknown one."""
        cases, pair = batch.cases, (target.rows.owners, target.rows.values)
        own, theirs = (sets(mask, *pair).newest.values for sets in (cases.user_sets, cases.item_sets))
        numbers = np.concatenate([cases.user_inputs.first + own, cases.item_inputs.first + theirs])
        if not (len(numbers) and self.settings.text):
            return None
        place = int(np.abs(effects_of(self, batch, mask, target, Ragged.singly(numbers))).argmax())
        tower, place = (0, place) if place < len(own) else (1, place - len(own))
        row = cases.item_reviews.values[theirs[place]] if tower else cases.user_reviews.rows[own[place]]
        encoder = self.encoders[tower]
        words = encoder.rows_of([encoder.texts[row] if row >= 0 else cases.user_reviews.texts[own[place]]])

        def score(keep: Bools) -> Floats:
            pairs = [column.repeat(len(keep)) for column in pair]
            sides = [self.user_side(batch, mask, *pairs), self.item_side(batch, mask, *pairs)]
            vectors, side = sides[tower]
            varied = encoder.encode(Ragged((keep * words.values).ravel(), np.arange(len(keep) + 1) * keep.shape[1]))
            rows = torch.arange(side.rows.shape[1], device=self.device).repeat(len(keep), 1)
            rows[:, place] = rows.shape[1] + torch.arange(len(keep), device=self.device)
            sides[tower] = (torch.cat([vectors[side.rows[0]], varied.vectors]), side._replace(rows=rows))
            return self.task.stored.scale.restored(self.network.rate(*sides[0], *sides[1]).double().cpu().numpy())

        return Attended("word", gates_of(encoder.encode(words))[0], score)

    def example(self) -> dict[str, Any]:
        if not self.settings.text or all(word in self.lexicon.words for word in words_of(" ".join(MADE_UP_REVIEWS))):
            return self.task.example()
        words = self.encoders[0].telling_words(12)
        return self.task.example([" ".join(words[0::2]).capitalize(), " ".join(words[1::2]).capitalize()])


MODEL = DattnModel
