"""The reasons for a rating: the user's high or low ratings, or those that others gave the item."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic
from heedful.tasks.ratings.reviews import Scale

OLDER = {"user_review": "Your older ratings", "item_review": "Its older ratings"}


def rating_topics(reviews: list[Node], label: str, scale: Scale, unmentioned: Collection[str]) -> Iterator[Topic]:
    """A rating is high if it is above the mean of all ratings."""
    groups = defaultdict(list)
    for review in reviews:
        if review["kind"] == "item_review" or review.get("id") not in unmentioned:
            side = "older" if "rating" not in review else "high" if review["rating"] > scale.mean else "low"
            groups[review["kind"], side].append(review)
    for (kind, side), own in groups.items():
        text = (by_user if kind == "user_review" else by_others)(own) if side != "older" else OLDER[kind]
        name = f"items/{label}/reviews" if kind == "item_review" else "history"
        yield Topic(f"{name}/{side}", text, [review["input"] for review in own])


def by_user(reviews: list[Node]) -> str:
    if len(reviews) == 1:
        return f"Your review of {reviews[0]['name']}"
    return f"You rated {len(reviews)} other items {range_of(reviews)}"


def by_others(reviews: list[Node]) -> str:
    return f"{len(reviews)} other reviewer{'s' * (len(reviews) > 1)} rated it {range_of(reviews)}"


def range_of(reviews: list[Node]) -> str:
    low, high = (end(review["rating"] for review in reviews) for end in (min, max))
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
