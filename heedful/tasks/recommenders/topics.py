"""What a reason can say of a user's past items: one of them, or several that have something in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from heedful.errors import UserError
from heedful.explain.nodes import Node
from heedful.explain.reasons import Topic, shortened

UNRELATED = 0.02  # the weight of an item that has nothing in common with the prediction
SHARED = 0.7  # and that of one trait in common
MAX_TITLE_BYTES = 110


class Trait(NamedTuple):
    """A tag, series or entity that items can share."""

    kind: str
    name: str


def check_unmentioned(names: Iterable[str], *known: Collection[str]) -> None:
    """A misspelt name would be mentioned after all."""
    for name in names:
        if not any(name in ids for ids in known):
            raise UserError(
                f"not_in_reasons takes the ids of items, tags, entities or users' columns. '{name}' is none here."
            )


def past_item_topics(
    items: list[Node],
    labels: list[str],
    traits_of: Callable[[str], frozenset[Trait]],
    sentence: Callable[[Trait | None, int, str], str],
) -> Iterator[Topic]:
    """`sentence` takes what some items share, their number, and the newest one's title. For one item, it takes
    nothing shared, and how often the item is there.

    An item weighs more the more of a prediction's traits it has. Several weigh less, as removing more moves any score.
    """
    wanted, entries, sharing = list(map(traits_of, labels)), defaultdict(list), defaultdict(list)
    for item in items:
        entries[item["id"]].append(item)
    for id_, repeats in entries.items():
        own, inputs = traits_of(id_), [item["input"] for item in repeats]
        weights = [max(UNRELATED, (len(own & theirs) / len(theirs)) ** 2) if theirs else 1.0 for theirs in wanted]
        yield Topic(inputs[-1][1:], sentence(None, len(inputs), title_of(repeats[-1])), inputs, weights)
        for trait in own:
            sharing[trait].append(repeats)
    for trait, members in sorted(sharing.items()):
        if len(members) > 1 and any(holds := [trait in theirs for theirs in wanted]):
            text, weight = sentence(trait, len(members), title_of(members[-1][-1])), SHARED * len(members) ** -0.75
            inputs = [item["input"] for repeats in members for item in repeats]
            yield Topic("/".join(trait), text, inputs, [weight * own for own in holds])


def title_of(item: Node) -> str:
    return shortened(item["name"] or item["id"], MAX_TITLE_BYTES)
