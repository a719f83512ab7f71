"""Seeded, awkward conversations, which `random_requests` writes in each wire form."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

Json = dict[str, Any]

WORDS = ("the", "weather", "in", "Paris", "is", "22°C", "naïve", "東京", "😀", "x  1", "don't", "3.50", "a\tb", "Ωμέγα")
EDGES = (" ", "  ", "\n", "\n\n", "\r\n", '"', "\\", "{{ x }}", "<b>&", "\u2028", "\x7f", "'")
CONTROL_TOKENS = (
    *("<s>", "</s>", "[INST]", "[/INST]", "[TOOL_CALLS]", "[THINK]", "<unk>", "[REFERENCE_DOC_0]"),
    *("<|start|>", "<|end|>", "<|message|>", "<|channel|>final", "<|endoftext|>", "<|im_start|>", "<|im_end|>"),
    *("<｜User｜>", "<｜end▁of▁sentence｜>", "｜DSML｜", "<think>", "</think>", "<start_of_turn>", "<tool_response>"),
)
BILLING_HEADERS = ("x-anthropic-billing-header: cch=1", "x-anthropic-billing-header: cch=2\nBe kind.")
NAMES = ("get_weather", "search", "run-sql", "Read2", "f", "mcp__files__list")
KEYS = ("city", "unit", "n", "x-y", "名前", "type", "description", "items", "a b")
NUMBERS = (0, -1, 7, 1.5, 2.0, -0.0, 1e-7, 0.00001234, 1e15, 1e16, 1.5e300, 2**53 + 1, 2**63 + 5, 10**25)
TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")


@dataclass
class Call:
    id: str
    name: str
    arguments: Json


@dataclass
class Turn:
    role: str
    texts: list[str]
    reasoning: str | None = None
    calls: list[Call] = field(default_factory=list)
    answers: Call | None = None  # Of a tool's result.


@dataclass
class Conversation:
    turns: list[Turn]
    functions: list[Json]


class Dice(Random):
    """Draws the parts of one conversation. Most are orderly, since strict formats refuse the others."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.is_orderly = self.chance(0.7)
        # The strictest formats also refuse parts, reasoning, text beside calls, and a template's arguments.
        self.is_plain = self.is_orderly and self.chance(0.5)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def oddly(self, probability: float) -> bool:
        """As `chance`, but never in an orderly conversation."""
        return not self.is_orderly and self.chance(probability)

    def richly(self, probability: float) -> bool:
        """As `chance`, but never in a plain conversation."""
        return not self.is_plain and self.chance(probability)

    def some(self, probability: float, **fields: Any) -> Json:
        """Each of the fields, with this probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}

    def shuffled(self, fields: Json) -> Json:
        return dict(self.sample(list(fields.items()), len(fields))) if self.chance(0.4) else fields

    def text(self) -> str:
        if self.oddly(0.1):
            return ""
        kinds = self.choices((WORDS, EDGES, CONTROL_TOKENS), (12, 3, 1), k=self.randint(1, 6))
        return self.choice((" ", " ", "")).join(map(self.choice, kinds))

    def texts(self) -> list[str]:
        count = 0 if self.oddly(0.05) else self.randint(2, 3) if self.richly(0.5) else 1
        return [self.text() for _ in range(count)]

    def value(self, depth: int = 2) -> Any:
        kind = self.randrange(6 if depth else 4)
        if kind == 4:
            return [self.value(depth - 1) for _ in range(self.randrange(3))]
        if kind == 5:
            return self.members(depth - 1)
        return (self.text(), self.text(), self.choice(NUMBERS), self.choice((True, False, None)))[kind]

    def members(self, depth: int = 2) -> Json:
        return {key: self.value(depth) for key in self.sample(KEYS, self.randrange(4))}

    def schema(self, depth: int, kind: str | None = None) -> Json:
        kind = kind or self.choice((*TYPES, "string", "union", "types", "untyped"))
        schema: Json = {"type": kind} if kind in TYPES else {}
        if kind == "types":
            schema["type"] = self.sample(TYPES, self.randint(1, 3))
        elif kind == "union" and depth:
            keyword = self.choice(("oneOf", "oneOf", "anyOf"))
            schema[keyword] = [self.schema(depth - 1) for _ in range(self.randint(1, 3))]
            schema |= self.some(0.15, type=self.choice(TYPES))
        elif kind == "array" and depth and self.chance(0.8):
            schema["items"] = self.chance(0.05) or self.schema(depth - 1)
        elif kind == "object" and depth and self.chance(0.95):
            keys = self.sample(KEYS, self.randrange(4))
            schema["properties"] = {key: self.chance(0.02) or self.schema(depth - 1) for key in keys}
            schema |= self.some(0.5, required=self.sample(keys, self.randint(0, len(keys))), additionalProperties=False)
        options = [self.value(0) for _ in range(self.randint(0 if self.oddly(0.2) else 1, 3))]
        schema |= self.some(0.5, description=self.choice((self.text(), self.text(), "the same")))
        schema |= self.some(0.2, enum=options, default=self.value(1))
        schema |= self.some(0.1, title=self.text(), examples=options, nullable=self.chance(0.8))
        return self.shuffled(schema)

    def function(self, name: str) -> Json:
        parameters = self.schema(3, None if self.oddly(0.1) else "object")
        function = {"name": name} | self.some(0.85, description=self.text(), parameters=parameters)
        return self.shuffled(function | self.some(0.15, strict=self.chance(0.5), defer_loading=self.chance(0.5)))

    def call(self) -> Call:
        id = "".join(self.choices("abcXYZ0189", k=9))
        prefix = self.choice(("call_", "toolu_01")) if self.chance(0.1) else ""
        return Call(id[:3] if self.oddly(0.05) else prefix + id, self.choice(NAMES), self.members())

    def instructions(self) -> Turn:
        headers = [self.choice(BILLING_HEADERS)] if self.richly(0.2) else []
        texts = headers if headers and self.chance(0.3) else headers + self.texts()
        return Turn("developer" if self.chance(0.2) else "system", texts)

    def tool_step(self, thinks: bool) -> list[Turn]:
        calls = [self.call() for _ in range(self.choice((1, 1, 2, 3)))]
        results = [
            Turn("tool", self.choice((self.texts(), self.texts(), ['{"ok":true,"t":1.50}'], ["12"])), answers=call)
            for call in (self.sample(calls, len(calls)) if self.chance(0.3) else calls)
        ]
        reasoning = self.text() if thinks and self.chance(0.7) else None
        return [Turn("assistant", self.texts() if self.richly(0.35) else [], reasoning, calls), *results]

    def conversation(self) -> Conversation:
        uses_tools, thinks = self.chance(0.6), self.richly(0.5)
        turns = [self.instructions() for _ in range(self.choice((0, 0, 1, 1, 1, 2)))]
        for rounds_left in reversed(range(self.randint(1, 3))):
            turns.append(Turn("user", self.texts()))
            while uses_tools and self.chance(0.45):
                turns += self.tool_step(thinks)
            if rounds_left or self.chance(0.15):
                turns.append(Turn("assistant", self.texts(), self.text() if thinks and self.chance(0.7) else None))
        while self.oddly(0.6):
            self._disorder(turns)
        names = self.sample(NAMES, self.randint(1, 3)) if self.chance(0.9 if uses_tools else 0.1) else []
        return Conversation(turns, [self.function(name) for name in names])

    def _disorder(self, turns: list[Turn]) -> None:
        if len(turns) > 1 and self.chance(0.3):
            del turns[self.randrange(len(turns))]
            return
        thought = Turn("assistant", self.choice(([], self.texts())), self.choice((None, self.text())))
        extra = self.choice((self.instructions(), Turn("user", self.texts()), thought, self.choice(turns)))
        turns.insert(self.randint(0, len(turns)), extra)
