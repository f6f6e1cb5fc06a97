"""Which of a classifier's outputs holds its answer. Their order never counts."""

import re
from collections.abc import Sequence

import numpy as np

from graphward.access.http_answers import ClassReader, are_scores
from graphward.access.http_choice import Names, Rows
from graphward.access.http_tensors import Declared, MalformedError
from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.models.outputs import are_shares

_PROBABILITY = r"prob(?:a|as|s|ability|abilities)?"
_SCORES = re.compile(
    rf"(?:(?:class|output|predict|predicted|log)_)?(?:{_PROBABILITY}|logits?|scores?|softmax)"
    r"(?:__\d+)?",
    re.IGNORECASE,
)
_ONE_CLASS = re.compile(
    rf"(?:class_)?{_PROBABILITY}[_ .(-]?(?!_)(?:class_)?(.+?)\)?", re.IGNORECASE
)


def _class_in(name: str) -> str | None:
    """The 1 of prob_1."""
    found = _ONE_CLASS.fullmatch(name)
    return found[1].lower() if found else None


def _one_per_class(names: Sequence[str], class_names: Sequence[str]) -> Names:
    """Outputs that are named for every class, by its name or else by its number."""
    by_class = {_class_in(name): name for name in names if not _SCORES.fullmatch(name)}
    by_class.pop(None, None)
    for keys in ([name.lower() for name in class_names], [*map(str, range(len(class_names)))]):
        if len(by_class) == len(keys) and by_class.keys() == set(keys):
            return tuple(by_class[key] for key in keys)
    return ()


def asked_for(text: str, declared: Sequence[Declared], class_names: Sequence[str]) -> Names:
    """The outputs that `--output` names. A server may have more than it declares."""
    is_one = text in [item.name for item in declared]
    names = (text,) if is_one else tuple(name.strip() for name in text.split(","))
    if not all(names) or len(set(names)) != len(names) or len(names) not in (1, len(class_names)):
        raise InputError(
            f"--output takes one name, or one for each of the {len(class_names)} classes with "
            "commas between them."
        )
    first, last = class_names[0].lower(), class_names[-1].lower()
    if len(names) == 1 and len(class_names) == 2 and _class_in(names[0]) in {"0", first} - {last}:
        raise InputError(
            f"A single column is read as the score of the class {class_names[1]}, and {names[0]} "
            "is named for the other. Give --output that class's output, or both as A,B."
        )
    return names


def by_declaration(declared: Sequence[Declared], classes: int) -> Names:
    """The only output of several that has a column for each class and is named as scores are."""
    tables = [item for item in declared if item.shape[1:] and item.shape[-1] in (classes, -1)]
    if len(declared) < 2 or len(tables) != 1:
        return ()
    [table] = tables
    is_sure = table.is_float and table.shape[-1] == classes and _SCORES.fullmatch(table.name)
    return (table.name,) if is_sure else ()


def _numbers_as_labels(name: str, values: Array, classes: int) -> Array:
    """Class numbers as text, where a server sends them as floats."""
    if not are_scores(values) or _SCORES.fullmatch(name) or _class_in(name):
        return values
    return values.astype(int).astype(str) if np.isin(values, range(classes)).all() else values


def _read(name: str, values: Array, class_names: Sequence[str]) -> Array | None:
    try:
        return ClassReader(class_names).probabilities(name, values)
    except MalformedError:
        return None


def _explains(name: str, values: Array, scores: Array, labels: Array) -> bool:
    """Whether the labels follow from these scores, as they would not from a confidence."""
    is_varied = len(set(labels)) > 1
    if values.shape[1] > 1 and is_varied and (scores.argmax(axis=1) == labels).all():
        return True
    if scores.shape[1] > 2 or not re.search("prob|logit|score", name, re.IGNORECASE):
        return False
    low, high = scores[labels == 0, 1], scores[labels == 1, 1]
    # The probability of the predicted class is never below a half.
    is_split = low.min(initial=1) < 0.5 and low.max(initial=0) <= high.min(initial=1)
    if not are_shares(values):
        return is_varied and bool(((scores[:, 1] > 0.5) == labels).all())
    return bool(is_split) and (is_varied or "prob" in name.lower())


def by_values(outputs: Rows, class_names: Sequence[str]) -> Names:
    """The answer among (rows, width) outputs, or nothing where doubt is left."""
    reader = ClassReader(class_names)
    outputs = {name: _numbers_as_labels(name, outputs[name], reader.classes) for name in outputs}
    floats = {name: values for name, values in outputs.items() if are_scores(values)}
    others = {name: values for name, values in outputs.items() if name not in floats}
    columns = [name for name, values in floats.items() if values.shape[1] == 1]
    if split := _one_per_class(columns, class_names):
        table = np.hstack([floats[name] for name in split])
        return split if are_shares(table) and np.allclose(table.sum(axis=1), 1, atol=0.05) else ()
    if any(values.shape[1] == reader.classes for values in others.values()):
        return ()  # classes by rank, and so perhaps scores by rank
    usable = [name for name, values in outputs.items() if reader.can_read(values)]
    if len(usable) == 1:
        return (usable[0],)

    read = {name: _read(name, outputs[name], class_names) for name in sorted(usable)}
    scores = {name: found for name, found in read.items() if name in floats and found is not None}
    labels = [
        found.argmax(1) for name, found in read.items() if name in others and found is not None
    ]
    credible = [name for name in scores if name not in columns and _SCORES.fullmatch(name)] or [
        name
        for name in scores
        if any(_explains(name, floats[name], scores[name], each) for each in labels)
    ]
    # Logits beside their own probabilities are one answer, which logits hold more exactly.
    if credible and all(
        np.allclose(scores[name], scores[credible[0]], atol=2e-3) for name in credible
    ):
        return (min(credible, key=lambda name: are_shares(floats[name])),)
    return ()
