"""Writing a set of files into a result folder, so that a failure at any point leaves the earlier set whole."""

import shutil
import signal
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from spinfer.errors import InputError
from spinfer.files import is_among

_OWN = ".spinfer"  # holds the lock, the drafts, and the list of files that spinfer wrote
_LEDGER = f"{_OWN}/files.txt"
CHECKPOINTS = f"{_OWN}/checkpoints"
STAMP = f"{_OWN}/fitted.txt"  # the fingerprint of the fit that a batch left here
_REPORT_OWNERS = {"summary.json": "fit", "study.json": "study"}  # each comes with a report.html


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold `folder` against other runs. Taken before a long run, it also shows at once that the folder is writable."""
    (folder / _OWN).mkdir(parents=True, exist_ok=True)
    lock = FileLock((folder / _OWN / "lock").resolve(), is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    try:
        yield
    finally:
        lock.release()


def _own_files(folder: Path) -> set[str]:
    ledger = folder / _LEDGER
    return set(ledger.read_text(encoding="utf-8").splitlines()) if ledger.exists() else set()


def refuse_to_overwrite(folder: Path, names: Collection[str], inputs: Sequence[Path] = ()) -> None:
    """Only what spinfer wrote there may be replaced, and not if it is among the `inputs` or another kind of result."""
    own = _own_files(folder)
    # A result that was copied without its hidden folder is still a result.
    is_result = (folder / "posterior.nc").exists()
    for marker, kind in _REPORT_OWNERS.items():
        is_there = (marker in own or is_result) and (folder / marker).exists()
        if is_there and "report.html" in names and marker not in names:
            raise InputError(f"{folder} holds the result of a {kind}. Choose another folder with -o.")
    for name in names:
        path = folder / name
        if path.is_dir() or is_among(path, inputs) or (path.exists() and name not in own and not is_result):
            raise InputError(f"The result would replace {path}, which is yours. Choose another folder with -o.")


def publish(folder: Path, files: Mapping[str, bytes], *, supersede: bool | str = False) -> None:
    """Put `files` in place, in their order, once all are on disk.

    `supersede` removes spinfer's other files there: all of them, or those whose names start with it.
    """
    with claim(folder):
        drafts, ledger = folder / _OWN / "drafts", folder / _LEDGER
        earlier = _own_files(folder)
        refuse_to_overwrite(folder, files)
        stale = {name for name in earlier if supersede is True or (supersede and name.startswith(supersede))}
        listing = "\n".join(sorted((earlier - stale).union(files))).encode()
        contents = {folder / name: content for name, content in files.items()} | {ledger: listing}
        drafts.mkdir(exist_ok=True)
        try:
            for number, (path, content) in enumerate(contents.items()):
                path.parent.mkdir(parents=True, exist_ok=True)
                (drafts / str(number)).write_bytes(content)
            with _uninterrupted():
                for name in stale.difference(files):
                    if (folder / name).resolve().is_relative_to(folder.resolve()) and (folder / name).is_file():
                        (folder / name).unlink()
                for number, path in enumerate(contents):
                    (drafts / str(number)).replace(path)
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and termination until the block is done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    before = {
        kind: signal.signal(kind, lambda number, _: held.append(number)) for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
        for number in held[:1]:
            signal.raise_signal(number)
