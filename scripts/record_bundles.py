"""Trains one small bundle of each model in today's format, and records its answers, for tests/test_stored_formats.py.

Run `python -m scripts.record_bundles` once for each new FORMAT_VERSION. Earlier formats' bundles are never remade.
"""

import json
from pathlib import Path

import heedful
from heedful.bundle import FORMAT_VERSION
from tests.contract.members import MEMBERS

RECORDED = ("dipole-outcomes", "gram", "dkn", "acf", "dattn")
SMALL = {"width": 8, "epochs": 2}

if __name__ == "__main__":
    for name, member in MEMBERS.items():
        if name in RECORDED:
            folder = Path("tests", "bundles", f"format-{FORMAT_VERSION}", member.model)
            heedful.train(
                member.model, member.task.generate(signal=True), settings=member.settings | SMALL, output=folder
            )
            (folder / "report.html").unlink()
            requests = [{**probe, "k": 2, "explain_top": 1} for probe in member.task.PROBES]
            pairs = zip(requests, heedful.load(folder).predict(requests), strict=True)
            lines = [json.dumps({"request": request, "response": response.model_dump()}) for request, response in pairs]
            (folder / "recorded.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
