"""`heedful score` on 100,000 and a million histories, in a table and as requests: memory, and two workers."""

import filecmp
from pathlib import Path

from benchmarks.generated import bundle_of, requests_for, visits, write_lines
from benchmarks.processes import WORK, Cost, cost_of

PATIENTS_A_BLOCK = 100_000
FILES = 4


def write_table(blocks: int) -> Path:
    """Rows in random order, so that a patient's are spread over the files."""
    folder = WORK / f"patients-{blocks}"
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for block in range(blocks):
            rows = visits(PATIENTS_A_BLOCK, seed=block).sample(frac=1, random_state=0)
            for n in range(FILES):
                rows[n::FILES].to_csv(
                    folder / f"visits_{n}.csv", index=False, mode="a" if block else "w", header=not block
                )
        (folder / "done").touch()
    return folder


def write_requests(count: int) -> Path:
    if not (path := WORK / f"requests-{count}.jsonl").exists():
        write_lines(requests_for("gram", count), path)
    return path


def scored(source: Path, output: str, *options: object) -> Cost:
    arguments = (bundle_of("gram", WORK), source, "--output", WORK / output, "--explain=none", *options)
    cost = cost_of("heedful", "score", *arguments, "--device=cpu", "--restart")
    print(f"{source.name} {' '.join(map(str, options))}: {cost}", flush=True)
    return cost


def compare(small_source: Path, source: Path) -> None:
    small, large = scored(small_source, "small.parquet"), scored(source, "here.parquet")
    print(f"Memory at ten times the histories: {large.megabytes / small.megabytes:.2f}x")
    one, two = (scored(source, f"workers-{n}.parquet", "--workers", n) for n in (1, 2))
    same = all(filecmp.cmp(WORK / "here.parquet", WORK / f"workers-{n}.parquet", shallow=False) for n in (1, 2))
    print(
        f"Two workers beside one: {one.seconds / two.seconds:.2f}x. "
        f"Beside no cluster: {large.seconds / two.seconds:.2f}x."
    )
    print(f"The outputs are {'the same' if same else 'DIFFERENT'}.", flush=True)


if __name__ == "__main__":
    compare(write_table(1), write_table(10))
    compare(write_requests(100_000), write_requests(1_000_000))
