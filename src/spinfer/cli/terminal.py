"""What the commands show while they run, and when they end. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the header. Numbers are never cut to fit the terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, float], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[count]:,} evaluations")
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Preparing", total=1, count=0)
        yield lambda stage, count, share: bar.update(task, description=stage, count=count, completed=min(share, 0.99))
