"""A Pratt parser for R's formula language."""

import math
import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from leastwise import limits
from leastwise.errors import LeastwiseError, printable, quoted
from leastwise.formula.syntax import BARE_NAME, CONSTANTS, Call, Chain, Constant, Dot, Name, Node, Prefix

_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>{BARE_NAME})
    |(?P<column>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<mark>%in%|\*\*|[<>=!]=|[-+*/:^~(),=<>!&|\[\]])
    |(?P<end>\Z)
    |(?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_BINDING = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(_COMPARISONS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "%in%": 7,
    ":": 8,
    "^": 10,
}
_PREFIX_BINDING = {"!": 3, "-": 9, "+": 9}
_BACKTICKS = "Put a name with spaces or signs in backticks, as in `Lot Area`"


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


@lru_cache(maxsize=64)
def parse_formula(text: str) -> tuple[Node, Node]:
    """The two sides of the ~."""
    parser = _Parser(text)
    if parser.next.text == "~":
        parser.fail('the left side is empty. Name the column to predict, as in "y ~ x"')
    left = parser.expression(0)
    parser.expect("~", 'a ~ between the target and the features, as in "y ~ x"')
    right = parser.expression(0)
    parser.expect("", "an operator such as +")
    return left, right


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression(0)
    parser.expect("", "an operator such as +")
    return node


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > limits.FORMULA_CHARACTERS:
            raise LeastwiseError(
                f"The formula has {len(text):,} characters; the limit is {limits.FORMULA_CHARACTERS:,}. "
                'Write "." for all other columns.'
            )
        self.text, self.depth = text, 0
        self.matches = _TOKEN.finditer(text)
        self.next = _Token("", "", 0)
        self.advance()

    def advance(self) -> _Token:
        current = self.next
        if current.kind != "end":
            match = next(self.matches)
            kind = str(match.lastgroup)
            self.next = _Token(kind, "^" if match[kind] == "**" else match[kind], match.start(kind))
            if kind == "other" and match[kind] in "`\"'":
                self.fail(f"this {match[kind]} is never closed")
            if kind == "other":
                self.fail(f"{quoted(match[kind])} has no meaning here. {_BACKTICKS}")
        return current

    def fail(self, problem: str) -> NoReturn:
        at = self.next.at
        before, after = (
            printable(" ".join(part.split("\n")))
            for part in (self.text[max(at - 50, 0) : at], self.text[at : at + 25])
        )
        raise LeastwiseError(
            f"Cannot read the formula at character {at + 1}: {problem}.\n  {before}{after}\n  "
            f"{' ' * len(before)}^"
        )

    def expect(self, mark: str, wanted: str) -> None:
        if self.next.text != mark:
            hint = f". {_BACKTICKS}" if self.next.kind in ("name", "number") else ""
            self.fail(f"expected {wanted}{hint}")
        self.advance()

    def expression(self, floor: int) -> Node:
        """The longest expression whose operators all bind tighter than `floor`."""
        self.depth += 1
        if self.depth > limits.FORMULA_NESTING:
            self.fail(f"it is nested more than {limits.FORMULA_NESTING} deep. Simplify it")
        node = self.operand()
        while (binding := _BINDING.get(self.next.text, 0)) > floor:
            rest: list[tuple[str, Node]] = []
            while _BINDING.get(self.next.text) == binding:
                if rest and self.next.text in _COMPARISONS:
                    self.fail("comparisons cannot be chained. Join them with &")
                operator = self.advance().text
                rest.append((operator, self.expression(binding - (operator == "^"))))  # ^ groups to the right
            node = Chain(node, tuple(rest))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, text, _ = self.next
        if kind == "end" or (kind == "mark" and text not in ("(", "[", *_PREFIX_BINDING)):
            package = self.text[self.next.at - 1 :].startswith("::")
            self.fail(
                "leave out the package and its ::" if package else "expected a column, a number or a function"
            )
        if kind == "number" and not math.isfinite(float(text.rstrip("L"))):
            self.fail("this number is too large")
        self.advance()
        if kind == "number":
            return Constant(float(text.rstrip("L")))
        if kind in ("column", "string"):
            inside = re.sub(r"\\([\\`\"'])", r"\1", text[1:-1])
            return Name(inside) if kind == "column" else Constant(inside)
        if text in _PREFIX_BINDING:
            return Prefix(text, self.expression(_PREFIX_BINDING[text]))
        if text == "(":
            inner = self.expression(0)
            self.expect(")", "a closing )")
            return Call("(", (inner,))
        if text == "[":
            return self.call("c", "]")
        if self.next.text == "(":
            self.advance()
            return self.call(text.removeprefix("np."), ")")
        return Dot() if text == "." else Constant(CONSTANTS[text]) if text in CONSTANTS else Name(text)

    def call(self, function: str, closing: str) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        while self.next.text != closing:
            if arguments or keywords:
                self.expect(",", f"a comma or a closing {closing}")
            bare = self.next.kind == "name"
            argument = self.expression(0)
            if self.next.text == "=" and bare and isinstance(argument, Name):
                self.advance()
                keywords.append((argument.name, self.expression(0)))
            else:
                arguments.append(argument)
        self.advance()
        return Call(function, tuple(arguments), tuple(keywords))
