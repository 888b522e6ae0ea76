"""The progress bar of `verbose`, on standard error."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from kernreg._base.threads import checkpoint

Report = Callable[[int, float], None]


@contextmanager
def watching(verbose: bool, problems: int, tol: float) -> Iterator[Callable[[int], Report]]:
    """Give each problem, by its number, a callback for `Options.progress`."""
    if not verbose:
        yield lambda _: lambda n_iter, gap: checkpoint()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("fit"), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    done, first_gap = [0.0] * problems, [0.0] * problems
    with Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=problems)

        def report(number: int, n_iter: int, gap: float) -> None:
            checkpoint()
            # The gap falls about geometrically, so the bar follows its logarithm.
            first_gap[number] = max(first_gap[number], gap)
            before = done[number]
            if gap <= tol:
                done[number] = 1
            elif math.isfinite(gap):
                done[number] = math.log(first_gap[number] / gap) / math.log(first_gap[number] / tol)
            known = "" if math.isnan(gap) else f"KKT gap {gap:.2e}, "
            bar.update(
                task, advance=done[number] - before, description=f"{known}{n_iter:,} iterations"
            )

        yield lambda number: partial(report, number)
