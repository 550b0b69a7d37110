"""A Dask cluster as an executor. Dask runs a lost worker's tasks again elsewhere, and each task is a pure function."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

from threadpoolctl import threadpool_limits

from spinfer import __version__
from spinfer.errors import InputError

CONNECT_SECONDS = 10
_LARGE = 2**20  # bytes
_RESUME = "What was finished is kept: give the same command again to go on."
_unpacking = threading.Lock()


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    try:
        import dask.config
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with pip install "spinfer[cluster]".') from None
    advice = "Give the address that the Dask scheduler printed when it started, in the form tcp://HOST:PORT."
    if not address.strip():
        raise InputError(f"--scheduler is empty. {advice}")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. {advice}") from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        try:
            yield _ClusterExecutor(client)
        except KilledWorker:
            raise InputError(
                f"Several workers in turn died on the same task. Give each more memory, or fewer threads. {_RESUME}"
            ) from None
        except CancelledError:
            raise InputError(f"The scheduler at {address} has stopped. {_RESUME}") from None


class _ClusterExecutor(Executor):
    """A function, with the model that it carries, travels once, as does a large argument. Workers keep them set up.

    They travel as Dask's own bytes. The scheduler would unpack anything else, and so set up each solver itself.
    """

    def __init__(self, client: Any) -> None:
        # A batch system that ends a job also ends the programs that its tasks had started.
        self._client, self._tasks = client, client.get_executor(pure=False, retries=2)
        self._parcels: dict[str, Any] = {}
        self._latest: tuple[object, Any] = None, None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        if kwargs or fn is not self._latest[0]:
            self._latest = None if kwargs else fn, self._parcel(_packed(partial(fn, **kwargs)))
        packed = [self._parcel(one) if len(one) > _LARGE else one for one in map(_packed, args)]
        return self._tasks.submit(spinfer_task, __version__, self._latest[1], *packed)

    def _parcel(self, content: bytes) -> Any:
        """A task rather than scattered data, so that it outlives the workers that hold it."""
        key = f"spinfer-{hashlib.sha256(content).hexdigest()}"
        if key not in self._parcels:
            self._parcels[key] = self._client.submit(bytes, content, key=key)
        return self._parcels[key]


def _packed(value: object) -> bytes:
    from distributed.protocol import serialize_bytes

    # The wrapper keeps Dask from its own reading of lists and tuples.
    return serialize_bytes(SimpleNamespace(value=value), on_error="raise")


def _unpacked(content: bytes) -> Any:
    from distributed.protocol import deserialize_bytes

    return deserialize_bytes(content).value


def spinfer_task(version: str, function: bytes, *arguments: bytes) -> Any:
    if version != __version__:
        raise InputError(f"A worker has spinfer {__version__}, and this is {version}. Install the same release there.")
    with _unpacking:
        call = partial(_kept(function), *(_kept(one) if len(one) > _LARGE else _unpacked(one) for one in arguments))
    return call()


@lru_cache(maxsize=4)
def _kept(content: bytes) -> Any:
    unpacked = _unpacked(content)
    threadpool_limits(limits=1, user_api="blas")  # as on local threads, so that the last digits agree too
    return unpacked
