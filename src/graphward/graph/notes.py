"""What a reader tells the user about the choices it made."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice


@dataclass
class Notes:
    said: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)  # by the option that would choose each

    def say(self, sentence: str) -> None:
        self.said.append(sentence)

    def warn(self, sentence: str) -> None:
        self.warnings.append(sentence)

    def count(self, key: str, number: object, sentence: str = "") -> None:
        """Add to a count. Unless the number is zero, also say `sentence`, with {n} filled in."""
        whole = int(number)  # type: ignore[call-overload]
        self.counts[key] = self.counts.get(key, 0) + whole
        if whole and sentence:
            self.say(sentence.replace("{n}", f"{whole:,}", 1))


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values in quotes, each cut to a length that fits in a sentence."""
    texts = [str(value) for value in islice(values, most + 1)]
    shown = [repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most]]
    return ", ".join(shown + ["..."] * (len(texts) > most))
