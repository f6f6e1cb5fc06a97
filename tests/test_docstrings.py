"""Public names and built-in methods explain every argument and field, and their examples run."""

import doctest
import inspect
import re
from dataclasses import dataclass, is_dataclass

import pytest

import graphward
from graphward import plugin
from graphward.core import registry

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (graphward, plugin)
    for name in module.__all__
    if name != "Filter"  # a type alias holds no docstring, so Guard.start explains it
}
BUILT_IN = {
    f"{kind}/{name}": type(registry.create(kind, name))
    for kind in registry.KINDS
    for name in registry.entries(kind)
}
WITH_EXAMPLES = [*(base for _, base in registry.KINDS.values()), "fit", "Endpoint"]


def explained(*holders):
    """The names that these docstrings explain under Args or Attributes."""
    text = "\n".join(inspect.cleandoc(holder.__doc__ or "") for holder in holders)
    sections = re.findall(r"^(?:Keyword Args|Args|Attributes):\n((?: .*\n?)+)", text, re.MULTILINE)
    return set(re.findall(r"^    \**(\w+): \S", "\n".join(sections), re.MULTILINE))


def arguments(function):
    return set(inspect.signature(function).parameters) - {"self"}


def gaps(thing):
    """What the docstring of a function or a class leaves out."""
    if not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}("):
        return {"its purpose"}
    if inspect.isfunction(thing):
        has_result = inspect.signature(thing).return_annotation not in (None, "None")
        result = {"its result"} if has_result and "Returns:" not in thing.__doc__ else set()
        return arguments(thing) - explained(thing) | result
    names = {*inspect.get_annotations(thing), *getattr(thing, "model_fields", ())}
    if "__init__" in vars(thing) and not is_dataclass(thing):
        names |= arguments(thing.__init__)
    missing = {name for name in names - explained(*thing.__mro__) if not name.startswith("_")}
    for name in getattr(thing, "__abstractmethods__", ()):
        if arguments(method := getattr(thing, name)):
            missing |= {f"{name}: {gap}" for gap in gaps(method)}
    return missing


@pytest.mark.parametrize("name", [*PUBLIC, *BUILT_IN])
def test_every_argument_and_field_is_explained(name):
    assert not gaps((PUBLIC | BUILT_IN)[name])


def test_a_gap_is_noticed():
    def function(told, untold) -> int:
        """Does something with `untold`.

        Args:
            told: An argument.
        """

    @dataclass
    class Fields:
        """Holds something."""

        untold: int

    assert gaps(function) == {"untold", "its result"}
    assert gaps(Fields) == {"untold"}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_of_a_main_plugin_name_runs(name):
    text = getattr(plugin, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {"__name__": __name__}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
