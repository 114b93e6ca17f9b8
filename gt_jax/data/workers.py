"""Spreads chunks of work over the cores, with a bounded number of them in flight."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

import loky

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, processes: bool = False
) -> Iterator[Result]:
    """Like `map`, on all cores. It reads only a few items ahead, so memory stays flat.

    Threads suit NumPy. Ask for `processes` where the work holds the interpreter lock, as RDKit's
    does. loky starts them without forking JAX's threads or running the user's script again.
    """
    remaining = iter(items)
    head = list(itertools.islice(remaining, 2))
    cores = loky.cpu_count()
    if len(head) < 2 or cores == 1:
        yield from map(function, itertools.chain(head, remaining))
        return
    pool: Executor = loky.ProcessPoolExecutor(cores) if processes else ThreadPoolExecutor(cores)
    with pool:
        pending: collections.deque[Future[Result]] = collections.deque()
        for item in itertools.chain(head, remaining):
            pending.append(pool.submit(function, item))
            if len(pending) > cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
