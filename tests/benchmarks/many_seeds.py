"""Fit a generated problem for each seed, judge it in long double, and count the outcomes.

python tests/benchmarks/many_seeds.py [--first 0] [--seeds 25000] [--jobs 2] [--log FILE]

It fails if any answer was certified and wrong, or any fit crashed or hung. To judge another
version, put that on PYTHONPATH.
"""

import argparse
import json
import multiprocessing
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from generated import OUTCOMES, draw, outcome

FAILURES = ("certified and wrong", "crashed", "hung")
WARM_UP = 40
LONGEST_WAIT = 600  # Seconds. A deadlock uses no processor time, and compiled code hears no signal.


class OutOfTime(BaseException):
    """No `except Exception` on the way can swallow it."""


def out_of_time(*_):
    raise OutOfTime


def within(seconds, case):
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return outcome(case)
    except OutOfTime:
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def serve(pipe, patience):
    signal.signal(signal.SIGPROF, out_of_time)
    for seed in range(WARM_UP):  # Compiling is no hang.
        outcome(draw(seed))
    pipe.send("ready")
    while True:
        case, began = draw(pipe.recv()), time.process_time()
        seconds = patience * (1 if len(case.X) < 100 else 10)
        found = within(seconds, case) or ("hung", f"no answer in {seconds} s")
        pipe.send((*found, round(time.process_time() - began, 3)))


def watched(seeds, patience):
    """Yield each seed's outcome from a child process, which is replaced if it hangs or dies."""
    context, child = multiprocessing.get_context("spawn"), None
    for seed in seeds:
        if child is None:
            pipe, far_end = context.Pipe()
            child = context.Process(target=serve, args=(far_end, patience), daemon=True)
            child.start()
            far_end.close()
            pipe.recv()
        pipe.send(seed)
        try:
            if pipe.poll(LONGEST_WAIT):
                yield seed, *pipe.recv()
                continue
            child.kill()
        except EOFError:
            pass
        child.join()
        hung = child.exitcode == -signal.SIGKILL
        yield seed, "hung" if hung else "crashed", f"exit code {child.exitcode}", None
        child = None
    if child:
        child.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=25_000)
    parser.add_argument("--jobs", type=int, default=2, help="shards that run side by side")
    parser.add_argument(
        "--patience", type=int, default=30, help="processor seconds for a small seed"
    )
    parser.add_argument("--log", type=Path, help="a line for each seed; a run resumes from it")
    arguments = parser.parse_args()
    seeds, log, found = range(arguments.first, arguments.first + arguments.seeds), arguments.log, {}
    if log and log.exists():
        found = {seed: what for seed, what, *_ in map(json.loads, log.read_text().splitlines())}
    left = [seed for seed in seeds if seed not in found]

    def run(shard):
        for seed, what, reason, seconds in watched(
            left[shard :: arguments.jobs], arguments.patience
        ):
            found[seed] = what
            if log:
                with log.open("a") as file:
                    file.write(json.dumps([seed, what, reason, seconds]) + "\n")
            if what in FAILURES:
                print(f"seed {seed}, {what}: {reason}\n    {draw(seed)}", flush=True)

    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(run, range(arguments.jobs)))
    counts = Counter(found[seed] for seed in seeds)
    for what in OUTCOMES:
        print(f"{what:<20}{counts[what]:>7,}{counts[what] / len(seeds):>9.2%}")
    return any(counts[what] for what in FAILURES)


if __name__ == "__main__":
    sys.exit(main())
