"""Splits documents by group, by time or by a column. No measured one shares a group or a text with training."""

import numpy as np
from pydantic import BaseModel

from heedful.errors import UserError
from heedful.features.splits import (
    Part,
    hash_shares,
    next_monday,
    rounded_up,
    rows_by_part,
    split_by_time,
    split_people,
)
from heedful.ragged import Bools, Ints, sorted_set
from heedful.tables.summary import Summary
from heedful.tasks.sentences.settings import GroupSettings
from heedful.tasks.sentences.table import Grouped

MIN_GROUPS = 20


class HeldOut(BaseModel):
    """Which documents, of any data, a model was not trained on. It is stored, so it is coarse and names nobody."""

    seed: int
    hashes_from: float = 0
    times_from: float | None = None

    def holds(self, documents: Grouped) -> Bools:
        if self.times_from is not None and documents.times:
            is_unseen = documents.times.values >= self.times_from
        else:
            is_unseen = hash_shares(documents.frame["person"], self.seed) >= self.hashes_from
        return is_unseen & ~overlaps(documents, ~is_unseen)


def overlaps(documents: Grouped, others: Bools) -> Bools:
    """Whether each has the group or the text of one of the others."""
    frame = documents.frame
    return np.any([frame[column].isin(frame[column][others]) for column in ("person", "copy")], axis=0)


def by_group(documents: Grouped, among: Bools, seed: int, validation_share: float, test_share: float) -> Ints:
    people, ids = documents.people, documents.frame["person"].drop_duplicates()
    return split_people(ids, np.bincount(people, among) > 0, seed, validation_share, test_share)[people]


def split_documents(
    documents: Grouped,
    settings: GroupSettings,
    seed: int,
    summary: Summary,
    what: str = "documents",
    alike: str = "texts",
) -> tuple[dict[Part, Ints], str, HeldOut | None]:
    """`what` the documents are, and what of theirs may be `alike`, are for messages."""
    n_empty, n_groups = (documents.frame["group"] == "").sum(), len(sorted_set(documents.authors))
    if n_groups < MIN_GROUPS:
        groups = "groups" if n_empty < len(documents) else f"different {alike}"
        as_one = f", with the {what} whose `group` is empty as one," * bool(0 < n_empty < len(documents))
        raise UserError(
            f"There are only {n_groups} {groups}{as_one or ','} and training needs {MIN_GROUPS}. Check --column."
        )
    if 0 < n_empty < len(documents):
        summary.notes.append(
            f"`group` is empty for {n_empty:,} of the {what}. The split takes each for a group of its own, and the "
            "choice of words to store takes them all for one."
        )
    shares, held_out = (settings.validation_share, settings.test_share), None
    if (parts := documents.parts) is not None:
        if Part.VALIDATION not in parts:
            parts = np.maximum(parts, by_group(documents, parts == Part.TRAINING, seed, shares[0], 0))
        sentence = f"As the column {settings.split_column} gives it."
    elif settings.split == "time":
        assert documents.times
        if len(sorted_set(times := documents.times.values)) < len(Part):
            raise UserError("split=time needs documents at three or more different times. Check `time`.")
        parts, sentence = split_by_time(times, *shares), "By time: the latest documents are the test part."
        coarse = next_monday if documents.times.are_dates else rounded_up
        held_out = HeldOut(seed=seed, times_from=coarse(times[parts != Part.TEST].max()))
    else:
        parts = by_group(documents, np.ones(len(documents), dtype=bool), seed, *shares)
        sentence = f"By group: the {what} of one group are in one part, and so are equal {alike}."
        seen = hash_shares(documents.frame["person"], seed)[parts != Part.TEST]
        held_out = HeldOut(seed=seed, hashes_from=rounded_up(seen.max()))
    rows = rows_by_part(parts)
    for part in (Part.VALIDATION, Part.TEST):
        is_seen = overlaps(documents, parts < part)[rows[part]]
        summary.leave_out(
            f"held-out {what} that share groups or {alike} with an earlier part, from measuring", is_seen.sum()
        )
        if not len(kept := rows[part][~is_seen]):
            raise UserError(
                f"All the {part.name.lower()} {what} share groups or {alike} with training, so there is nothing to "
                "measure. Use --set split=group, and check the columns."
            )
        rows[part] = kept
    for part, own in rows.items():
        summary.count(f"{part.name.lower()} {what}", len(own))
    return rows, sentence, held_out
