"""Rates for many regular requests at once. None has reviewed its candidates, so an item's tower is the same for all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from heedful.explain.bare import BareScores, Fields, Irregular, distinct_rows, regular
from heedful.explain.scorer import Inputs
from heedful.models.dattn import Dattn
from heedful.ragged import Ints, Ragged
from heedful.tasks.ratings.library import Library
from heedful.tasks.ratings.request import MAX_REVIEW_CHARACTERS
from heedful.tasks.ratings.reviews import NO_KEY, Reviews, Written
from heedful.tasks.ratings.shelf import Hand, Shelf
from heedful.tasks.task import to_device

MAX_CANDIDATES = 500


class Asked(NamedTuple):
    candidates: list[int]
    user: int  # -1 where the reviews were sent
    written: list[Written]
    ignored: list[dict[str, str]]


class BareRater:
    def __init__(self, network: Dattn, reviews: Reviews, users: Library, items: Library) -> None:
        self.network, self.reviews, self.users, self.items = network, reviews, users, items

    def scores(self, requests: Sequence[Fields]) -> BareScores | None:
        if not (found := regular(requests, self.read)):
            return None
        asked, reviews = list(found.values()), self.reviews
        candidates, mask = Ragged.from_lists(one.candidates for one in asked).padded()
        distinct, places = np.unique(candidates, return_inverse=True)
        user = self.stored_towers(self.users, reviews.by_user, np.array([one.user for one in asked]))
        if sent := [n for n, one in enumerate(asked) if one.written]:
            for whole, part in zip(user, self.sent_towers([asked[n].written for n in sent]), strict=True):
                whole[sent] = part
        item = self.stored_towers(self.items, reviews.by_item, distinct)
        ratings = self.network.meet((user[0][:, None], user[1][:, None]), (item[0][places], item[1][places]))
        scores = np.where(mask, reviews.on_scale(ratings.double().cpu().numpy()), -np.inf)
        ignored = [one.ignored for one in asked]
        return BareScores(list(found), scores, candidates, reviews.item_ids.ids, reviews.titles, ignored)

    def read(self, request: Fields) -> Asked:
        reviews = self.reviews
        candidates = distinct_rows(request["candidates"], reviews.item_ids.lookup, MAX_CANDIDATES)
        if "user_id" in request and "history" not in request:
            user, written = reviews.user_ids.lookup(request["user_id"]), []
            reviewed = reviews.items[reviews.by_user.reviews[user]].tolist()
        else:
            if "user_id" in request or type(request["history"]) is not list:
                raise Irregular
            reviewed = distinct_rows(
                [entry["item_id"] for entry in request["history"]], reviews.item_ids.lookup, reviews.window
            )
            user, written = -1, [self.written(**entry) for entry in request["history"]]
        if not candidates or not set(candidates).isdisjoint(reviewed):
            raise Irregular
        inputs = Inputs()
        for position, entry in enumerate(written):
            self.users.ignore_unread(f"/history/{position}", entry.text, entry.words, inputs)
        return Asked(candidates, user, written, inputs.ignored)

    def written(self, item_id: str, rating: float, text: str = "") -> Written:
        if type(rating) not in (int, float) or len(text) > MAX_REVIEW_CHARACTERS or not self.reviews.allows(rating):
            raise Irregular
        return self.reviews.sent(item_id, rating, text)

    def stored_towers(self, library: Library, shelf: Shelf, owners: Ints) -> tuple[Tensor, Tensor]:
        hand = shelf.hand(owners, np.full((len(owners), 1), NO_KEY))
        rows, places = np.unique(hand.rows, return_inverse=True)
        return library.tower(
            library.stored(rows), to_device(hand.side(shelf.residuals[hand.rows], places), library.device)
        )

    def sent_towers(self, histories: list[list[Written]]) -> tuple[Tensor, Tensor]:
        written, lengths = [entry for history in histories for entry in history], [len(h) for h in histories]
        rows, mask = Ragged(np.arange(len(written)), np.cumsum([0, *lengths])).padded()
        hand, residuals = (
            Hand(rows, mask, np.zeros(len(rows)), np.zeros(len(rows))),
            np.array([w.residual for w in written]),
        )
        vectors = self.users.vectors_of([entry.words for entry in written])
        return self.users.tower(vectors, to_device(hand.side(residuals[rows], rows), self.users.device))
