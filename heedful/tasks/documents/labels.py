"""The labels that documents have, and their names."""

from __future__ import annotations

import re

import numpy as np

from heedful.errors import UserError
from heedful.features.icd import ICD_SYSTEMS, built_in_catalogue
from heedful.features.privacy import MIN_PATIENTS, count_patients, enough_patients
from heedful.features.vocabulary import Vocabulary
from heedful.ragged import Ints, Objects, Ragged, objects, sorted_set
from heedful.tables.summary import Summary
from heedful.tasks.sentences.labels import MAX_LABELS, Labels, commonest_spellings, key_of
from heedful.tasks.sentences.table import ID, Documents

LISTED_SHARE, MANY_CODES = 0.9, 20
REPEATED_SHARE = 0.05


def fit_labels(documents: Documents, training: Ints, system: str | None, rank: int, summary: Summary) -> Labels:
    """A label that few groups have may be something typed about one patient, so it is kept only if ICD lists it."""
    answers = commonest_spellings(documents.answers)
    every, rows = Vocabulary.with_rows(answers)
    given = Ragged.from_pairs(answers.index.to_numpy(), rows, len(documents))
    is_single, own, people = bool((given.lengths == 1).all()), given.take(training), documents.authors[training]
    groups, counts = count_patients(own.values, people[own.owners], len(every)), np.bincount(rows)
    check_labels(counts, len(documents), is_single)
    check_one_label_a_row(every.ids, documents)
    names = code_names(every.ids, system, counts)
    is_kept = (groups >= enough_patients(len(sorted_set(people)))) | (groups > 0) & (names != "")
    summary.leave_out(f"labels that fewer than {MIN_PATIENTS} training groups have", np.sum(~is_kept))
    if is_kept.sum() < 1 + is_single or is_kept.sum() > MAX_LABELS:
        raise UserError(
            f"{is_kept.sum():,} labels are in {MIN_PATIENTS} or more training groups, and from {1 + is_single} to "
            f"{MAX_LABELS:,} are needed. Is `label` the right column?"
        )
    truth = own.matrix(len(every))[:, np.flatnonzero(is_kept)]
    summary.count("labels", is_kept.sum())
    summary.notes += ["The labels are ICD codes, and have their names."] * bool((names != "").any())
    if n_none := np.sum(given.lengths == 0):
        summary.notes.append(f"{n_none:,} documents have no label, and are learnt as having none.")
    names = np.where(names == "", every.array, names)[is_kept]
    return Labels.of_truth(every.array[is_kept], names, truth, is_single, rank)


def check_labels(counts: Ints, n_documents: int, is_single: bool) -> None:
    if len(counts) < 1 + is_single:
        which = "the same 'label'" if len(counts) else "an empty 'label'"
        raise UserError(f"Every document has {which}, so there is nothing to learn. Is it the right column?")
    if np.sum(counts == 1) > n_documents / 2 and np.mean(counts == 1) > 0.9:
        raise UserError(
            f"'label' has {len(counts):,} different values for {n_documents:,} documents, so it holds ids, free text "
            "or lists. Name the column of classes with --column label=NAME, and give each label of a document a row."
        )


def check_one_label_a_row(labels: list[str], documents: Documents) -> None:
    """Two other ways to give several labels, which would pass for one label a document."""
    keys = {*map(key_of, labels)}
    lists = [parts for label in labels if len(parts := re.split("[;|,]", label)) > 1]
    if sum(keys.issuperset(map(key_of, parts)) for parts in lists) > len(lists) / 2:
        raise UserError(f"Some cells of 'label' list several labels. Give each a row, with one {ID} for a document.")
    frame = documents.frame.iloc[documents.answers.index].assign(label=documents.answers.to_numpy())
    frame, same = frame[frame[ID] == ""], [column for column in ("text", "group", "time") if column in frame]
    if frame.drop_duplicates([*same, "label"]).duplicated(same).sum() > REPEATED_SHARE * len(documents):
        raise UserError(
            f"Many texts are repeated with another label. Add a {ID} column: the same id for the labels of one "
            "document, and different ids for different documents."
        )


def code_names(labels: list[str], system: str | None, counts: Ints | None = None) -> Objects:
    """Empty where there is none. C14 and 401 may be any numbering, so ICD must show by a dot, prefix or many codes."""
    codes = [re.sub(r"(?i)^icd-?(9|10)(-?cm)?:", "", label) for label in labels]
    is_long = all(len(code.partition(".")[0]) >= 3 for code in codes)
    has_many = len(codes) >= MANY_CODES and len({*map(len, codes)}) > 1
    if system == "none" or not (system or (is_long and (codes != labels or "." in "".join(codes) or has_many))):
        return objects([""] * len(labels))
    catalogue, systems = built_in_catalogue(), [ICD_SYSTEMS[system.upper()]] if system else list(ICD_SYSTEMS.values())
    readings = [[catalogue.read(code, own) or "" for code in codes] for own in systems]
    readings.sort(key=lambda ids: -sum(id_ in catalogue for id_ in ids))  # V10 is a code of both
    ids = [next((id_ for id_ in own if id_ in catalogue), "") for own in zip(*readings, strict=True)]
    is_icd = system or np.average([id_ != "" for id_ in ids], weights=counts) >= LISTED_SHARE
    return objects((is_icd and id_ and catalogue.name(id_)) or "" for id_ in ids)
