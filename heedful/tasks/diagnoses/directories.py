"""The codes and the labels that a form can search for."""

import numpy as np

from heedful.features.clinical_terms import clinical_terminology
from heedful.features.search import Directory, Status
from heedful.ragged import Floats
from heedful.tasks.diagnoses.meanings import Meanings


def code_directory(meanings: Meanings, common_codes: list[str]) -> Directory:
    """`common_codes` come commonest first. Of the other codes, a bundle knows only whether they have an embedding."""
    encoder, codebook, icd = meanings.encoder, meanings.codebook, meanings.codebook.catalogue.table
    listed = icd[icd["id"].str.replace(":.*", "", regex=True).isin(codebook.systems) & ~icd["id"].str.contains("-")]
    own = (id_ for id_ in (*encoder.nodes, *common_codes) if id_ not in codebook.catalogue)
    names = dict(zip(listed["id"].tolist(), listed["name"].tolist(), strict=True)) | {
        id_: codebook.name(id_) or id_ for id_ in own if meanings.of_code(id_, None).code == id_
    }
    uses = dict.fromkeys(encoder.nodes, 1) | {code: 2 + n for n, code in enumerate(reversed(common_codes))}

    def read(text: str) -> list[str]:
        if code := meanings.of_code(text, None).code:
            return [code]
        return [code for code in codebook.readings(text, None).values() if code in codebook.catalogue or code in names]

    def status(code: str) -> Status:
        if reason := meanings.of_code(code, None).reason:
            return Status(False, reason)
        return Status(True, None if code in encoder.nodes else "rare in training, so it is read as its group")

    most = max(uses.values(), default=0) + 1
    counts = np.array([uses.get(id_) or uses.get(id_.partition(".")[0], 0) / most for id_ in names])
    return Directory(list(names), list(names.values()), counts, read, clinical_terminology(), status, codebook.name)


def label_directory(meanings: Meanings, counts: Floats) -> Directory:
    labels = meanings.encoder.labels

    def read(text: str) -> list[str]:
        return [labels[row]] if (row := meanings.label_row(text)) >= 0 else []

    return Directory(labels.ids, meanings.label_names, counts + 1, read, clinical_terminology())
