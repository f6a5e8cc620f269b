"""Trains and scores every model on a GPU and on the CPU, compares the two, and prints their throughput.

`make test-gpu` runs it. It needs neither MLflow, BentoML nor pytest.
"""

import argparse
import sys
import tempfile
import timeit
from pathlib import Path

import heedful
from heedful.bundle import read_record
from heedful.explain.effects import walk
from heedful.explain.predictor import Predictor
from heedful.pipelines.devices import choose_device
from heedful.progress import console
from tests.contract.members import MEMBERS, Member

TOLERANCE = 1e-4
REQUESTS = 2_000


def figures_of(predictor: Predictor, probes: list[dict]) -> dict[tuple, float]:
    """Every score, and every effect on it, by request, label and input."""
    figures = {}
    for number, response in enumerate(predictor.predict([{**probe, "k": 100, "explain_top": 100} for probe in probes])):
        for prediction in response.predictions:
            figures[number, prediction.label] = prediction.score
            figures |= {(number, prediction.label, n.input): n.effect for n in walk(prediction.evidence) if n.input}
    return figures


def requests_a_second(predictor: Predictor, probes: list[dict]) -> float:
    requests = [{**probe, "explain": "none"} for probe in probes] * (REQUESTS // len(probes))
    return len(requests) / min(timeit.repeat(lambda: predictor.predict(requests), number=1, repeat=3))


def check(member: Member, device: str, folder: Path) -> list[str]:
    data, probes, faults = member.task.generate(signal=True), member.task.PROBES, []
    gains = []
    for place, trained_on in enumerate((device, "cpu")):
        bundle = folder / str(place)
        result = heedful.train(member.model, data, settings=member.settings, device=trained_on, output=bundle)
        gains.append(result.gains[member.naive_baseline][member.metric])
        examples = next(n for what, n in result.data.counts.items() if what.startswith("training"))
        training = examples / min(epoch["seconds"] for epoch in read_record(bundle)["curve"])
        there, here = (heedful.load(bundle, device=scored_on) for scored_on in (device, "cpu"))
        ours, theirs = figures_of(there, probes), figures_of(here, probes)
        gap = max(abs(ours[key] - theirs[key]) for key in ours.keys() & theirs.keys())
        scoring = requests_a_second(here if place else there, probes)
        print(
            f"{member.model:13}{trained_on:7}{member.metric} {result.metrics[member.metric]:.3f}, "
            f"trains {training:,.0f} examples/s, scores {scoring:,.0f} requests/s, devices differ by {gap:.1e}"
        )
        if gap > TOLERANCE:
            faults.append(f"{member.model}, trained on {trained_on}: the two devices score it differently.")
    if gains[0].gain < member.least_gain or gains[0].high < gains[1].low:
        faults.append(f"{member.model} learns less on {device} than on the CPU.")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[name for name, member in MEMBERS.items() if name == member.model])
    parser.add_argument("--device", default="cuda", help="cpu rehearses the check where there is no GPU.")
    arguments = parser.parse_args()
    sys.modules["mlflow"] = sys.modules["bentoml"] = None
    console.quiet, faults = True, []
    try:
        choose_device(arguments.device)
    except heedful.UserError as error:
        sys.exit(str(error))
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            faults += check(MEMBERS[name], arguments.device, Path(folder))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
