"""`heedful score` on 100,000 and a million patients: its memory, and two workers beside one."""

import filecmp
from pathlib import Path

from benchmarks.generated import bundle_of, visits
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


def scored(blocks: int, output: str, *options: object) -> Cost:
    arguments = (bundle_of("gram", WORK), write_table(blocks), "--output", WORK / output, "--explain=none", *options)
    cost = cost_of("heedful", "score", *arguments, "--device=cpu")
    print(f"{blocks * PATIENTS_A_BLOCK:,} patients {' '.join(map(str, options))}: {cost}", flush=True)
    return cost


if __name__ == "__main__":
    small, large = scored(1, "small.parquet"), scored(10, "here.parquet")
    print(f"Memory at ten times the patients: {large.megabytes / small.megabytes:.2f}x")
    one, two = (scored(10, f"workers-{n}.parquet", "--workers", n) for n in (1, 2))
    same = all(filecmp.cmp(WORK / "here.parquet", WORK / f"workers-{n}.parquet", shallow=False) for n in (1, 2))
    print(
        f"Two workers beside one: {one.seconds / two.seconds:.2f}x. "
        f"Beside no cluster: {large.seconds / two.seconds:.2f}x."
    )
    print(f"The outputs are {'the same' if same else 'DIFFERENT'}.")
