"""A folder of text files, with one folder in it for each label."""

from pathlib import Path

import pandas as pd

from heedful.errors import UserError
from heedful.progress import progress
from heedful.tables.files import plain_name, read_text
from heedful.tables.limits import MAX_CELL
from heedful.tables.summary import Summary
from heedful.tables.table import Table
from heedful.tasks.sentences.table import DOCUMENTS, ID

TEXT_SUFFIXES = (".txt", ".text", ".md")


def read_folders(folder: Path, summary: Summary) -> dict[str, Table]:
    """A file's id is its path. One that lies in no label's folder has no label."""
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file()) if folder.is_dir() else []
    paths = [path for path in paths if not any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)]
    texts = [path for path in paths if plain_name(path).suffix in TEXT_SUFFIXES or not path.suffix[1:].isalpha()]
    summary.leave_out("files that are not named as text files, such as PDFs", len(paths) - len(texts))
    if not texts:
        raise UserError(f"--format folders needs a folder of text files, as in LABEL/NAME.txt, and {folder} has none.")
    rows = []
    for path in progress(texts, "Reading files"):
        if (folder / path).stat().st_size > 4 * MAX_CELL or len(text := read_text(folder / path)) > MAX_CELL:
            raise UserError(f"{folder / path} has more than {MAX_CELL:,} characters, which is the limit.")
        rows.append((path.as_posix(), text.strip(), path.parts[0] if len(path.parts) > 1 else ""))
    frame = pd.DataFrame(rows, index=range(1, len(rows) + 1), columns=[ID, "text", "label"], dtype=str)
    return {DOCUMENTS: Table(frame, str(folder))}
