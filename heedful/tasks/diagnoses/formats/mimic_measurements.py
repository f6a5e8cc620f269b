"""MIMIC's laboratory results and charted values."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from heedful.tables.databases import Query
from heedful.tables.reader import Folder, find_table, read_chunks, read_table
from heedful.tables.table import TableSpec
from heedful.tasks.diagnoses.columns import clinical_table
from heedful.tasks.diagnoses.formats.clinical import Wanted
from heedful.tasks.diagnoses.formats.measured import result_of
from heedful.tasks.diagnoses.measurements.results import key_of

OPTIONAL = ("storetime", "value", "valuenum", "valueuom", "error")
EVENTS = [
    clinical_table(name, ("subject_id", "itemid", "charttime"), OPTIONAL) for name in ("labevents", "chartevents")
]
ITEMS = [clinical_table(name, ("itemid", "label"), ("fluid",)) for name in ("d_labitems", "d_items")]
HIDDEN = "___"  # by de-identification


def located(folder: Folder, spec: TableSpec) -> Path | Query | None:
    places = [folder / "hosp", folder / "icu", folder] if isinstance(folder, Path) else [folder]
    return next(filter(None, (find_table(place, spec.name) for place in places)), None)


def measurements_of(folder: Folder, wanted: Wanted) -> Iterator[pd.DataFrame]:
    """A result was known once it was stored, which may be hours after the sample was taken."""
    names = item_names(folder)
    for spec in EVENTS:
        for chunk in read_chunks(file, spec) if (file := located(folder, spec)) else ():
            rows = chunk.frame.reindex(columns=list(spec.columns), fill_value="").astype(str)
            is_later = wanted.seconds(chunk, "storetime") > wanted.seconds(chunk, "charttime")
            columns = {
                "patient_id": rows["subject_id"],
                "time": rows["charttime"].mask(is_later, rows["storetime"]),
                "name": rows["itemid"].map(names).astype(str).fillna(rows["itemid"]),
                "value": result_of(rows["valuenum"], rows["value"].replace(HIDDEN, "")),
                "unit": rows["valueuom"],
            }
            yield pd.DataFrame(columns)[rows["error"] != "1"]


def item_names(folder: Folder) -> dict[str, str]:
    """With the fluid, unless that is blood, and with the item's id where several share a label."""
    found = [read_table(file, spec).frame for spec in ITEMS if (file := located(folder, spec))]
    items = pd.concat([pd.DataFrame(columns=["itemid", "label", "fluid"], dtype=str), *found]).fillna("")
    items = items[items["label"] != ""].drop_duplicates("itemid")
    names = items["label"] + (", " + items["fluid"].str.lower()).mask(
        items["fluid"].str.lower().isin(["", "blood"]), ""
    )
    names = names.mask(names.map(key_of).duplicated(keep=False), names + " (" + items["itemid"] + ")")
    return dict(zip(items["itemid"], names, strict=True))
