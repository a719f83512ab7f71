"""Parses Oniguruma's and fancy-regex's patterns into one tree, refusing what it cannot match exactly."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NoReturn

from tokenserve.base.frozen import frozen
from tokenserve.engine import unicode
from tokenserve.engine.patterns import properties
from tokenserve.engine.preprocessing import Regex
from tokenserve.engine.unicode import Edges, llama_cpp
from tokenserve.errors import UnsupportedVocabulary, excerpt

MAX_DEPTH = 50
MAX_REPEAT = 1000
CONTROL_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "e": "\x1b"}
# Ignoring case, Oniguruma lets a ligature or a sharp s match these.
LIGATURES = ("ss", "st", "ff", "fi", "fl")


@frozen
class Chars:
    members: Edges


@frozen
class Group:
    branches: tuple[tuple["Node", ...], ...]
    kind: str = ":"  # What follows "(?": plain, atomic or one of the four lookarounds.


@frozen
class Repeat:
    item: "Node"
    least: int
    most: int | None
    mode: str = ""  # "?" is lazy and "+" possessive.


Node = Chars | Group | Repeat

ANY = Chars(unicode.EVERYTHING)
NEWLINE = Chars(unicode.of_chars("\n"))
NOT_NEWLINE = Chars(unicode.complement(NEWLINE.members))


def look(kind: str, *items: Node) -> Group:
    return Group((items,), kind)


def parts_of(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Repeat):
        yield from parts_of(node.item)
    elif isinstance(node, Group):
        yield from (part for items in node.branches for item in items for part in parts_of(item))


def can_be_empty(node: Node) -> bool:
    match node:
        case Chars():
            return False
        case Repeat():
            return node.least == 0 or can_be_empty(node.item)
        case Group():
            return node.kind not in (":", ">") or any(all(map(can_be_empty, items)) for items in node.branches)


@lru_cache(maxsize=64)
def parse(pattern: Regex) -> Node:
    parser = _Parser(pattern)
    tree = parser.group(":", "", 0)
    if parser.at < len(pattern.source):
        parser.refuse("an unmatched parenthesis")
    return tree.branches[0][0] if len(tree.branches) == 1 == len(tree.branches[0]) else tree


class _Parser:
    def __init__(self, pattern: Regex) -> None:
        self.source = pattern.source
        self.dialect = pattern.dialect
        self.oniguruma = pattern.dialect != "rust"
        self.at = 0

    def refuse(self, what: str) -> NoReturn:
        raise UnsupportedVocabulary(f"the pattern {excerpt(self.source)} has {what}, which is not supported")

    def take(self, expected: str) -> re.Match[str] | None:
        if found := re.compile(expected, re.DOTALL).match(self.source, self.at):
            self.at = found.end()
        return found

    def next_char(self) -> str:
        found = self.take(".")
        return found[0] if found else self.refuse("an unexpected end")

    def with_flags(self, flags: str, on: str, off: str | None) -> str:
        # Oniguruma's m is everyone else's s.
        names = {"i": "i", "m": "s"} if self.oniguruma else {"i": "i", "s": "s", "m": "m"}
        if unknown := set(on + (off or "")) - set(names):
            self.refuse(f"the flag {min(unknown)}")
        return "".join((set(flags) | {names[flag] for flag in on}) - {names[flag] for flag in off or ""})

    def group(self, kind: str, flags: str, depth: int) -> Group:
        if depth > MAX_DEPTH:
            self.refuse("groups nested too deeply")
        if found := self.take(r"\(\?([a-z]*)(?:-([a-z]+))?\)"):
            flags = self.with_flags(flags, found[1], found[2])
        branches: list[list[Node]] = [[]]
        while self.at < len(self.source) and self.source[self.at] != ")":
            if self.take(r"\|"):
                branches.append([])
            else:
                branches[-1].append(self.repeated(self.atom(flags, depth)))
        return Group(tuple(map(tuple, branches)), kind)

    def repeated(self, item: Node) -> Node:
        for _ in range(MAX_DEPTH):
            found = self.take(r"[?*+]|\{([0-9]{1,9})\}|\{(?!,\})([0-9]{0,9}),([0-9]{0,9})\}")
            if not found:
                return item
            if found[0] in "?*+":
                least, most = int(found[0] == "+"), 1 if found[0] == "?" else None
            elif found[1]:
                least = most = int(found[1])
            else:
                least, most = int(found[2] or 0), int(found[3]) if found[3] else None
            if least > MAX_REPEAT or (most is not None and most < least):
                self.refuse(f"the repeat {found[0]}")
            if can_be_empty(item) and most != 1:
                self.refuse("a repeat of something that can be empty")
            # In Oniguruma a + after braces, and a ? after an exact count, are repeats of their own.
            modes = "[?+]" if found[0] in "?*+" or not self.oniguruma else "(?!)" if found[1] else r"\?"
            mode = self.take(modes)
            item = Repeat(item, least, most, mode[0] if mode else "")
            if not self.oniguruma:
                return item
        return self.refuse("repeats nested too deeply")

    def atom(self, flags: str, depth: int) -> Node:
        if self.take(r"\("):
            return self.parenthesized(flags, depth)
        if self.take(r"\["):
            return Chars(self.bracketed("i" in flags, depth))
        if self.take(r"\."):
            return ANY if "s" in flags else NOT_NEWLINE
        if anchor := self.take(r"[$^]|\\[AzZbB]"):
            return self.anchor(anchor[0], self.oniguruma or "m" in flags)
        if self.take(r"[?*+]|\{[0-9,]"):
            self.refuse("a repeat of nothing")
        start, element = self.at, self.element(in_brackets=False)
        if "i" not in flags:
            return Chars(_members(element))
        if isinstance(element, tuple):
            return Chars(element if self.oniguruma or self.source[start + 1] not in "pP" else self.folded(element))
        if self.oniguruma and (element + self.source[self.at : self.at + 1]).lower() in LIGATURES:
            self.refuse("letters that match a ligature when case is ignored")
        return Chars(self.folded(_members(element)))

    def folded(self, members: Edges) -> Edges:
        folded = properties.in_any_case(members)
        return self.refuse("letters beyond ASCII whose case is ignored") if folded is None else folded

    def parenthesized(self, flags: str, depth: int) -> Group:
        kind = ":"
        if found := self.take(r"\?(>|<?[=!])"):
            kind = found[1]
        elif found := self.take(r"\?([a-z]*)(?:-([a-z]+))?:"):
            flags = self.with_flags(flags, found[1], found[2])
        elif not self.take(r"\?P?<\w+>") and (found := self.take(r"[?*].?")):
            self.refuse(f"a group that starts with ({found[0]}")
        group = self.group(kind, flags, depth + 1)
        return group if self.take(r"\)") else self.refuse("an unmatched parenthesis")

    def anchor(self, anchor: str, by_line: bool) -> Node:
        start, end = look("<!", ANY), look("!", ANY)
        word = Chars(properties.shorthand("w", self.dialect, False) or ())
        after_word, before_word = look("<=", word), look("=", word)
        after_other, before_other = look("<!", word), look("!", word)
        match anchor:
            case "^" if self.oniguruma:
                return Group(((start,), (look("<=", NEWLINE), look("=", ANY))))
            case "^" | "$" if by_line:
                return look("<!" if anchor == "^" else "!", NOT_NEWLINE)
            case "^" | r"\A":
                return start
            case "$" | r"\z":
                return end
            case r"\Z" if self.oniguruma:
                return look("=", Repeat(NEWLINE, 0, 1), end)
            case r"\b":
                return Group(((after_word, before_other), (after_other, before_word)))
            case r"\B":
                return Group(((after_word, before_word), (after_other, before_other)))
        return self.refuse(anchor)

    def element(self, in_brackets: bool) -> str | Edges:
        """One character, or the set that an escape stands for."""
        char = self.next_char()
        if char != "\\":
            return char
        if found := self.take(r"x\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})"):
            code = int(found[found.lastindex or 0], 16)
            if code >= unicode.CODE_POINTS or (found[3] and code >= 0x80 and self.oniguruma):
                self.refuse(f"the escape \\{found[0]}")
            return chr(code)
        if found := self.take(r"([pP])\{(\^?)([^}]*)\}" if self.oniguruma else r"([pP])(?:\{(\^?)([^}]*)\}|([A-Z]))"):
            members = properties.property_members(found[found.lastindex or 0])
            if members is None:
                self.refuse(f"the property \\{found[0]}")
            if self.dialect == "llama.cpp":
                members = llama_cpp.as_known(members)
            return unicode.complement(members) if (found[1] == "P") != bool(found[2]) else members
        char = self.next_char()
        if char in CONTROL_ESCAPES:
            return CONTROL_ESCAPES[char]
        if char.isascii() and (char.isalnum() or (char in "<>" and not self.oniguruma)):
            return properties.shorthand(char, self.dialect, in_brackets) or self.refuse(f"the escape \\{char}")
        return char

    def bracketed(self, any_case: bool, depth: int) -> Edges:
        if depth > MAX_DEPTH:
            self.refuse("brackets nested too deeply")
        negated, start = self.take(r"\^"), self.at
        operands: list[list[Edges]] = [[]]
        while self.at == start or not self.take(r"\]"):
            if any_case and self.take(r"&&|\["):
                self.refuse("nested brackets whose case is ignored")
            if not self.oniguruma and self.take("--|~~"):
                self.refuse("a difference of sets")
            if self.take("&&"):
                operands.append([])
            elif found := self.take(r"\[:(\^?)(\w+):\]"):
                members = properties.posix_class(found[2], self.dialect) or self.refuse(f"the class {found[0]}")
                operands[-1].append(unicode.complement(members) if found[1] else members)
            elif self.take(r"\["):
                operands[-1].append(self.bracketed(False, depth + 1))
            else:
                operands[-1].append(self.range())
        members = unicode.EVERYTHING
        for operand in operands:
            members = unicode.intersection(members, unicode.union(*operand or self.refuse("an empty side of &&")))
        members = self.folded(members) if any_case else members
        return unicode.complement(members) if negated else members

    def range(self) -> Edges:
        first = self.element(in_brackets=True)
        if isinstance(first, tuple) or not self.take(r"-(?!\]|&&)" if self.oniguruma else r"-(?![\]-]|&&)"):
            return _members(first)
        last = None if self.take(r"\[") else self.element(in_brackets=True)
        if not isinstance(last, str) or last < first:
            self.refuse("a range that is not from one character up to another")
        return ord(first), ord(last) + 1


def _members(element: str | Edges) -> Edges:
    return unicode.of_chars(element) if isinstance(element, str) else element
