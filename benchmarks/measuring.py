"""Measuring a command from start-up to exit, and jobs at two sizes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's size, so a small intermediate process starts it.
MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def measure_command(program: str, *arguments: object) -> Cost:
    command = [Path(sys.executable).parent / program, *map(str, arguments)]
    return Cost(
        *map(float, subprocess.check_output([sys.executable, "-c", MEASUREMENT_SCRIPT, *command]).split())
    )


def print_scaling_table[Job](
    heading: str,
    iter_jobs: Callable[[int], Iterable[tuple[str, Job]]],
    measure_job: Callable[[Job], str],
    title_filter: str,
) -> None:
    """Print the cost of each job at the size factors 1 and 10, each in an empty working directory."""
    rows: dict[str, list[str]] = {}
    for size_factor in 1, 10:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            for title, job in iter_jobs(size_factor):
                if title_filter in title:
                    rows.setdefault(title, []).append(measure_job(job))
    print(f"| Job | {heading} | At ten times the size |\n|---|--:|--:|")
    for title, cells in rows.items():
        print(f"| {title} | {' | '.join(cells)} |")
