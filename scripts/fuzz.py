"""Damages files and requests at random for a while, and lists each place that crashed instead of refusing.

python -m scripts.fuzz files --seconds 300       # every task's tables and every named format, through `check`
python -m scripts.fuzz endpoints --seconds 300   # a service of its own, on loopback
"""

import argparse
import copy
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import heedful
from heedful.progress import console
from heedful.tasks.registry import endpoint_of, models
from scripts.fuzz_seeds import Seed, write_seeds
from tests.contract.members import MEMBERS
from tests.damage import damaged_json, damaged_text
from tests.service.servers import running


def file_trials(folder: Path, rng: random.Random) -> Iterator[str]:
    seeds = write_seeds(folder)
    for seed in seeds:
        heedful.check(seed.model, seed.folder, format=seed.format, settings=seed.settings)
    while True:
        seed = rng.choice(seeds)
        file = rng.choice(sorted(path for path in seed.folder.rglob("*") if path.is_file()))
        content = file.read_bytes()
        file.write_bytes(damaged_text(content, rng))
        yield outcome_of(seed, file)
        file.write_bytes(content)


def outcome_of(seed: Seed, file: Path) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            heedful.check(seed.model, seed.folder, format=seed.format, settings=seed.settings)
    except heedful.UserError:
        return "refused"
    except Exception as error:
        place = [frame for frame in traceback.extract_tb(error.__traceback__) if "/heedful/" in frame.filename][-1]
        where = f"{Path(place.filename).name}:{place.lineno}, on {seed.folder.name}/{file.name}"
        return f"CRASH {type(error).__name__} at {where}: {str(error)[:80]}"
    return "read"


def endpoint_trials(folder: Path, rng: random.Random) -> Iterator[str]:
    bundles = sorted(Path("tests/bundles").resolve().iterdir())[-1]
    members = list(MEMBERS.values())
    with running(folder, "serve", *(bundles / model for model in models())) as (client, log):
        while True:
            member = rng.choice(members)
            path, request = endpoint_of(models()[member.model]), copy.deepcopy(rng.choice(member.task.PROBES))
            if rng.random() < 0.05:
                path, request = "/v1/lookup", {"text": "a", "ids": ["item-1"], "pictures": True}
            for _ in range(rng.randrange(1, 4)):
                request = damaged_json(request, rng)
            body = json.dumps({"model": member.model, **request} if isinstance(request, dict) else request).encode()
            reply = client.post(path, content=damaged_text(body, rng) if rng.random() < 0.1 else body)
            place = "".join(log.read_text().splitlines()[-4:]) if reply.is_server_error else ""
            yield f"CRASH {place}" if place or reply.is_error != ("error" in reply.json()) else str(reply.status_code)


def fuzz(trials: Callable[[Path, random.Random], Iterator[str]], seconds: float, seed: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder, closing(trials(Path(folder), random.Random(seed))) as outcomes:
        seen, deadline = Counter([next(outcomes)]), time.monotonic() + seconds
        while time.monotonic() < deadline:
            seen[next(outcomes)] += 1
    return seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=["files", "endpoints"])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments, console.quiet = parser.parse_args(), True
    found = fuzz(file_trials if arguments.target == "files" else endpoint_trials, arguments.seconds, arguments.seed)
    print("\n".join(f"{count:7,} {outcome}" for outcome, count in sorted(found.items())))
    sys.exit(any(outcome.startswith("CRASH") for outcome in found))
