"""DADM: Wang, Yu, Ren, Tao, Zhang, Yu and Wang, Dynamic attention deep model for article recommendation by learning
human editors' demonstration, KDD 2017.

An article is the maximum of its words' convolved states, beside its category. Each day of the week has a predictor, and
attention mixes the seven. It depends on the article, and falls with their age as fast as its category goes stale:

    x   = [max_w h_w; category]
    a_d = softmax_d(q_d' x - staleness_category * days since d)
    y   = b + sum_d a_d (shared(x) + own_d(x))

Departures, which `preset=paper` undoes:
- The shared predictor has the linear term of the sentence encoder, and only the commonest words have a learnt vector.
- The category and the hour have a term of their own for each label.
The paper mixes predictors that were trained on the days just before. In every preset here a predictor belongs to a day
of the week, so that a stored model does not age, and the text is read as words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from heedful.models.attention import FAST_GAIN, zeroed
from heedful.models.sentence_encoder import (
    EVERY,
    LabelScores,
    SentenceEncoder,
    Sentences,
    TextShape,
    Words,
    WordStates,
)
from heedful.models.words import Texts, max_over_words

DAYS, HOURS = 7, 8  # the second in steps of three


class DadmShape(TextShape):
    plain_terms: bool = Field(True, description="Learn a bias on each label for every category and every hour.")


class Articles(NamedTuple):
    """D articles of M sentences in all. A category, day or hour of -1 is not known."""

    rows: Tensor  # [M], of the sentences
    offsets: Tensor  # [D + 1]
    categories: Tensor  # [D]
    days: Tensor
    hours: Tensor


class Predictors(NamedTuple):
    logits: Tensor  # [D, DAYS, L]
    attention: Tensor  # [D, DAYS]

    def mixed(self) -> Tensor:
        return (self.attention[..., None] * self.logits).sum(1)


def with_maxima(encoded: WordStates, words: Words) -> Sentences:
    return encoded.sentences._replace(
        states=max_over_words(encoded.states, Texts(words.rows, words.owners, words.lengths))
    )


class Dadm(nn.Module):
    def __init__(
        self, shape: DadmShape, n_learnt: int, sources: Sequence[int], n_targets: int, n_labels: int, n_categories: int
    ) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.encoder = SentenceEncoder(shape, n_learnt, sources)
        self.categories = nn.Embedding(1 + n_categories, width, padding_idx=0)
        nn.init.normal_(self.categories.weight[1:], std=0.3)
        self.labels = LabelScores(shape, 2 * width, n_targets, n_labels)
        self.days = zeroed(nn.Linear(2 * width, DAYS * n_labels))
        if shape.attention == "learned":
            self.queries = zeroed(nn.Linear(2 * width, DAYS))
            self.staleness = nn.Parameter(torch.zeros(1 + n_categories))
        if shape.plain_terms:
            self.terms = nn.Parameter(torch.zeros(2 + n_categories + HOURS, n_labels))

    def forward(self, words: Words, articles: Articles) -> Tensor:
        return self.predictors(with_maxima(self.encoder(words), words), articles).mixed()

    def predictors(self, sentences: Sentences, articles: Articles) -> Predictors:
        rows, offsets, categories, days, hours = articles
        text = F.embedding_bag(rows, sentences.states, offsets, mode="max", include_last_offset=True)
        weighted = sentences.mass[:, None] * F.pad(sentences.linear, (0, 1), value=1.0)
        sums = F.embedding_bag(rows, weighted, offsets, mode="sum", include_last_offset=True)
        article = torch.cat([text, self.categories(categories + 1)], 1)
        shared = self.labels.bias + self.labels(article, sums[:, :-1] / (sums[:, -1:] + 1), EVERY)
        if self.shape.plain_terms:
            of_category, of_hour = self.terms[categories + 1], self.terms[-1 - HOURS :][hours + 1]
            shared = shared + FAST_GAIN * (of_category * (categories >= 0)[:, None] + of_hour * (hours >= 0)[:, None])
        logits = shared[:, None] + self.days(article).float().unflatten(1, (DAYS, -1))
        return Predictors(logits, self.attention(article, categories, days))

    def attention(self, article: Tensor, categories: Tensor, days: Tensor) -> Tensor:
        if self.shape.attention == "uniform":
            return article.new_full((len(article), DAYS), 1 / DAYS)
        ages = (days[:, None] - torch.arange(DAYS, device=days.device)) % DAYS * (days >= 0)[:, None]
        staleness = F.softplus(1 + FAST_GAIN * self.staleness[categories + 1])
        return (self.queries(article).float() - staleness[:, None] * ages).softmax(1)
