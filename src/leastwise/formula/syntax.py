"""The syntax tree of a formula, and its one canonical spelling."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Name:
    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    value: float | str | bool


@dataclass(frozen=True, slots=True)
class Dot:
    """Every other column."""


@dataclass(frozen=True, slots=True)
class Call:
    function: str  # "(" for parentheses
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


@dataclass(frozen=True, slots=True)
class Prefix:
    operator: str
    operand: Node


@dataclass(frozen=True, slots=True)
class Chain:
    """Operators of one precedence, applied left to right. A long sum is wide, not deep."""

    first: Node
    rest: tuple[tuple[str, Node], ...]


type Node = Name | Constant | Dot | Call | Prefix | Chain

CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False}
BARE_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_is_bare = re.compile(BARE_NAME).fullmatch


def spell(node: Node) -> str:
    """The text that R would print, which parses back to the same tree."""
    match node:
        case Name(name):
            return name if _is_bare(name) and name != "." and name not in CONSTANTS else _enclosed(name, "`")
        case Constant(bool(value)):
            return str(value).upper()
        case Constant(str(value)):
            return _enclosed(value, '"')
        case Constant(value):
            return repr(value).removesuffix(".0")
        case Call(function, arguments, keywords):
            parts = [spell(a) for a in arguments] + [f"{key} = {spell(a)}" for key, a in keywords]
            return f"{function.rstrip('(')}({', '.join(parts)})"
        case Prefix(operator, operand):
            return operator + spell(operand)
        case Chain(first, rest):
            return spell(first) + "".join((op if op in "^/:" else f" {op} ") + spell(n) for op, n in rest)
    return "."


def label(node: Node) -> str:
    """How a variable is named in results: a plain column needs no backticks there."""
    return node.name if isinstance(node, Name) else spell(node)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Call(_, arguments, keywords):
            return (*arguments, *(value for _, value in keywords))
        case Prefix(_, operand):
            return (operand,)
        case Chain(first, rest):
            return (first, *(operand for _, operand in rest))
    return ()


def walk(node: Node) -> Iterator[Node]:
    """Every node, innermost first."""
    for child in children(node):
        yield from walk(child)
    yield node


def columns_in(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Name)))


def unwrapped(node: Node) -> Node:
    """The expression inside any parentheses and I()."""
    while (
        isinstance(node, Call)
        and node.function in ("(", "I")
        and len(node.arguments) == 1
        and not node.keywords
    ):
        node = node.arguments[0]
    return node


def renamed(node: Node, find: Callable[[str], str]) -> Node:
    match node:
        case Name(name):
            return Name(find(name))
        case Call(function, arguments, keywords):
            named = tuple((key, _keyword(value, find)) for key, value in keywords)
            return Call(function, tuple(renamed(a, find) for a in arguments), named)
        case Prefix(operator, operand):
            return Prefix(operator, renamed(operand, find))
        case Chain(first, rest):
            return Chain(renamed(first, find), tuple((op, renamed(n, find)) for op, n in rest))
    return node


def _keyword(value: Node, find: Callable[[str], str]) -> Node:
    """R users write raw=T."""
    return Constant(value == Name("T")) if value in (Name("T"), Name("F")) else renamed(value, find)


def _enclosed(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark
