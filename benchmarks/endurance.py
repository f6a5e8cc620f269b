"""Good and bad requests from 32 clients for two minutes: statuses, whose answer each got, and memory. Then strain."""

import argparse
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import heedful
from benchmarks.generated import TITLES, bundle_of, requests_for
from benchmarks.processes import WORK, Server, megabytes_of, posted, serving
from benchmarks.strain import strain
from heedful.tasks.registry import endpoint_of, models

CLIENTS, SAMPLES = 32, 10
FAULTS = ({"k": 0}, {"history": "text"}, {"histroy": []}, {"model": "absent"}, {"without": ["/nowhere"]})
Case = tuple[str, dict[str, Any], list[float]]


def cases() -> list[Case]:
    found = []
    for model in TITLES:
        predictor = heedful.load(bundle_of(model, WORK))
        for number, request in enumerate(requests_for(model, 60, length=8)):
            request |= {"model": model, "explain": ("effects", "attention", "none")[number % 3]}
            found.append(
                (endpoint_of(models()[model]), request, [p.score for p in predictor.predict(request).predictions])
            )
    return found


def client(server: Server, known: list[Case], number: int, until: float) -> Counter[str]:
    rng, connection, seen = random.Random(number), server.connect(), Counter[str]()
    while time.monotonic() < until:
        (path, request, scores), id_ = rng.choice(known), f"{number}-{seen.total()}"
        is_bad = rng.random() < 0.3
        body = json.dumps(request | {"id": id_} | (rng.choice(FAULTS) if is_bad else {})).encode()
        if is_cut := is_bad and rng.random() < 0.3:
            body = body[: rng.randrange(len(body))]
        status, reply = posted(connection, path, body)
        answer = json.loads(reply)
        given = [prediction["score"] for prediction in answer.get("predictions", [])]
        is_right = (
            "error" in answer
            if is_bad
            else len(given) == len(scores) and max(map(abs, map(float.__sub__, given, scores))) < 1e-4
        )
        seen[f"{status}" if is_right and answer["id"] == (None if is_cut else id_) else f"{status} WRONG"] += 1
    return seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--strain", type=float, default=120, metavar="SECONDS")
    arguments, known = parser.parse_args(), cases()
    seconds = arguments.seconds
    with (
        serving("heedful", "serve", *(WORK / model for model in TITLES)) as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        clients = [pool.submit(client, server, known, n, time.monotonic() + seconds) for n in range(CLIENTS)]
        memory = []
        for _ in range(SAMPLES):
            time.sleep(seconds / SAMPLES)
            memory.append(f"{megabytes_of(server.pid):.0f}")
        print(f"Answers by status: {dict(sum((c.result() for c in clients), Counter()))}")
        print(f"Megabytes, every {seconds / SAMPLES:.0f} s: {', '.join(memory)}")
        strain(server, arguments.strain)
