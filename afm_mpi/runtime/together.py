"""What all ranks do together, link by link: sums, announcements and turns.

Invariants
----------
- Every rank makes the same calls in the same order.
- Values are whatever a message can carry, and are combined in rank order, so that a result
  depends on neither timing nor the rank that reads it.
- Arrays that go in or come out may still be on their way to a neighbour: do not change them.
"""

import inspect
import operator
import secrets
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node

Value = TypeVar("Value")


@message
class Rising:
    """A subtree's combined value, on its way to the root."""

    value: Any


@message
class Falling:
    """The root's value, on its way to the leaves."""

    value: Any


@message
class Token:
    """Leave to take a turn."""


async def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that may or may not be a coroutine."""
    result = function(*arguments)
    return await result if inspect.isawaitable(result) else result


async def from_root(node: Node, value: Any) -> Any:
    """Rank 0's value, on every rank."""
    if node.links.parent is not None:
        value = (await node.receive(Falling, node.links.parent)).value
    for child in reversed(node.links.children):
        node.send(child, Falling(value))
    return value


async def agree_on_seed(node: Node, seed: int | None) -> int:
    """The user's seed, or one that rank 0 draws."""
    return await from_root(node, secrets.randbits(31)) if seed is None else seed


async def to_root(node: Node, value: Value, operation: Callable[[Value, Value], Value]) -> Value:
    """Fold all ranks' values with an associative operation. Only rank 0 gets the whole result."""
    for child in node.links.children:
        value = operation(value, (await node.receive(Rising, child)).value)
    if node.links.parent is not None:
        node.send(node.links.parent, Rising(value))
    return value


async def combine(node: Node, value: Value, operation: Callable[[Value, Value], Value]) -> Value:
    """Fold all ranks' values with an associative operation, for every rank."""
    return await from_root(node, await to_root(node, value, operation))


async def total(node: Node, value: Value) -> Value:
    """The sum of all ranks' numbers or arrays."""
    return await combine(node, value, operator.add)


async def collect(node: Node, value: Value) -> list[Value]:
    """All ranks' values, in rank order."""
    return await total(node, [value])


async def join(node: Node, rows: np.ndarray) -> np.ndarray:
    """All ranks' arrays, end to end in rank order."""
    return await combine(node, rows, lambda first, second: np.concatenate([first, second]))


async def on_root(node: Node, function: Callable[[], Any]) -> Any:
    """Run a function on rank 0 alone, and give every rank its result."""
    return await from_root(node, await call(function) if node.rank == 0 else None)


async def in_turn(node: Node, function: Callable[[], Any]) -> None:
    """Run a function on one rank after another. It has run on all when this returns."""
    if node.rank:
        await node.receive(Token, node.rank - 1)
    await call(function)
    if node.rank + 1 < node.size:
        node.send(node.rank + 1, Token())
    await total(node, 0)


async def root_first(node: Node, warm_up: Callable[[], Any]) -> None:
    """Run a function on rank 0, which compiles its kernels, then on the rest, which load them."""
    if node.rank == 0:
        await call(warm_up)
    await from_root(node, None)
    if node.rank:
        await call(warm_up)
    await total(node, 0)
