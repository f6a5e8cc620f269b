"""Trains a small bundle of each model that has none in its latest format, and records its answers.

Run `python -m scripts.record_bundles` after adding a model or raising a FORMAT_VERSION. No bundle is ever remade.
"""

import json
from pathlib import Path

import heedful
from heedful.bundle import FORMAT_VERSION
from heedful.tasks.registry import model_named, models
from tests.contract.members import MEMBERS

SMALL = {"width": 8, "epochs": 2}
OTHER_MEMBERS = {"dipole": "dipole-outcomes"}

if __name__ == "__main__":
    for model in models():
        member = MEMBERS[OTHER_MEMBERS.get(model, model)]
        folder = Path("tests", "bundles", f"format-{FORMAT_VERSION}", f"{model}-{model_named(model).FORMAT_VERSION}")
        if not folder.exists():
            heedful.train(model, member.task.generate(signal=True), settings=member.settings | SMALL, output=folder)
            (folder / "report.html").unlink()
            requests = [{**probe, "k": 2, "explain_top": 1} for probe in member.task.PROBES]
            pairs = zip(requests, heedful.load(folder).predict(requests), strict=True)
            lines = [json.dumps({"request": request, "response": response.model_dump()}) for request, response in pairs]
            (folder / "recorded.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
