"""The user's own words for columns, values and codes, from the `labels` table."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from heedful.bundle import Contents
from heedful.explain.reasons import capitalised
from heedful.tables.columns import squeezed
from heedful.tables.dataset import Dataset
from heedful.tasks.diagnoses.attribute_columns import category_key
from heedful.tasks.diagnoses.codebook import Codebook
from heedful.tasks.diagnoses.encoder import Encoder

COLUMNS = ["column", "value", "label"]
CODE, PLACE = "code", "{}"


@dataclass(frozen=True)
class Wording:
    labels: dict[tuple[str, str], str] = field(default_factory=dict)  # a column's own has an empty value

    @classmethod
    def read(cls, dataset: Dataset, encoder: Encoder) -> Wording:
        """Only what this model can use is kept."""
        if not (table := dataset.descriptions.get("labels")):
            return cls()
        attributes, n_unused = {squeezed(a.name): a for a in encoder.attributes.named}, 0
        labels, measures = dict[tuple[str, str], str](), {squeezed(m.name) for m in encoder.measures.every}
        for name, value, label in table.frame.reindex(columns=COLUMNS, fill_value="").itertuples(index=False):
            column, keys = squeezed(name), []
            if column == CODE:
                keys = nodes_named(value, encoder.codebook)
            elif column in {*attributes, *measures} and not value:
                keys = [""]
            elif column in attributes and not isinstance(known := attributes[column].read(value), str):
                keys = [category_key(attributes[column].value_text(known))]
            labels |= {(column, key): label for key in keys if label}
            n_unused += not (keys and label)
        dataset.summary.leave_out("labels rows for a column or value that the model does not use", n_unused)
        return cls(labels)

    def save(self, contents: Contents) -> None:
        if self.labels:
            rows = [(*key, label) for key, label in sorted(self.labels.items())]
            contents.store.tables["wording"] = pd.DataFrame(rows, columns=COLUMNS)

    @classmethod
    def load(cls, contents: Contents) -> Wording:
        table = contents.store.tables.get("wording", pd.DataFrame())
        return cls({(column, value): label for column, value, label in table.itertuples(index=False)})

    def of_attribute(self, name: str, value: str) -> str:
        column = self.labels.get((squeezed(name), ""), name.replace("_", " "))
        value = self.labels.get((squeezed(name), category_key(value)), value)
        column = column.replace("(s)", "s" * (value != "1"))
        return capitalised(column.replace(PLACE, value) if PLACE in column else f"{column}: {value}")

    def of_measurement(self, name: str) -> str:
        return self.labels.get((squeezed(name), ""), capitalised(name.replace("_", " ")) if name.islower() else name)

    def of_code(self, node: str) -> str | None:
        return self.labels.get((CODE, node))


def nodes_named(text: str, codebook: Codebook) -> list[str]:
    """The groups and codes that a user may mean by an id, or by a code in any spelling."""
    ids = dict.fromkeys([text, text.upper(), *codebook.readings(text, None).values()])
    own = [id_ for id_ in ids if codebook.name(id_)]
    return own or [code for system, code in codebook.readings(text, None).items() if system in codebook.systems]
