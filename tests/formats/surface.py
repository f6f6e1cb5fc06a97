"""Describe the public names, and say what a later description has lost from an earlier one."""

import dis
import inspect
import typing

import typer.main
from formats import results

import graphward
from graphward import plugin
from graphward.cli import app


def _default(value):
    is_plain = isinstance(value, bool | int | float | str | tuple | None)
    return repr(value) if is_plain else "an object"


def signature(function):
    """`**options` is left out: the names behind it are pinned by calling with them."""
    described = {}
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(given):
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        facts = described[parameter.name] = {"kind": parameter.kind.name.lower()}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            facts["position"] = position
        if parameter.default is not parameter.empty:
            facts["default"] = _default(parameter.default)
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            facts["required"] = True
    return {"parameters": described}


def _is_ours(cls):
    return cls.__module__.partition(".")[0] == "graphward"


def _attributes(cls):
    """What the class declares, and what its constructor assigns."""
    names = set()
    for own in filter(_is_ours, cls.__mro__):
        names |= {*vars(own), *inspect.get_annotations(own)}
        if inspect.isfunction(constructor := vars(own).get("__init__")):
            steps = dis.get_instructions(constructor)
            names |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    names -= {"model_config", "model_post_init"}  # pydantic's own
    return sorted(name for name in names if not name.startswith("_") or name == "__call__")


def _members(label, cls):
    for name in _attributes(cls):
        member = getattr(cls, name, None)
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        yield f"{label}.{name}", signature(member) if is_method else {}


def _python():
    exported = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (graphward, plugin)
        for name in module.__all__
    }
    for label, item in exported.items():
        if inspect.isfunction(item):
            yield label, signature(item)
        elif inspect.isclass(item):
            is_builtin = issubclass(item, BaseException) and not inspect.isfunction(item.__init__)
            bases = [
                base.__name__
                for base in item.__mro__[1:-1]
                if base.__module__ == "builtins" or any(base is own for own in exported.values())
            ]
            abstract = sorted(getattr(item, "__abstractmethods__", ()))
            constructor = {"parameters": {}} if is_builtin else signature(item)
            yield label, {**constructor, "bases": bases, "abstract": abstract}
            yield from _members(label, item)
        else:
            yield label, {}
    yield from _members("the result of train", results.record_class())
    yield from _members("the result of audit", type(results.quick_audit()))
    yield from _members("the result of bench", type(graphward.bench("quick", dry_run=True)))


def _command(command):
    described = {}
    arguments = [own for own in command.params if own.param_type_name == "argument"]
    for own in command.params:
        facts = {"required": True} if own.required else {"default": _default(own.default)}
        if own in arguments:
            described[f"argument {arguments.index(own)}"] = facts
        else:
            kind = "switch" if own.is_flag else "repeatable" if own.multiple else "value"
            described |= {key: {"kind": kind, **facts} for key in [*own.opts, *own.secondary_opts]}
    return {"parameters": described}


def names():
    """Every function, class, member and command, each with what a caller may rely on."""
    root = typer.main.get_command(app)
    commands = {f"$ graphward {name}": _command(own) for name, own in root.commands.items()}
    return {**dict(_python()), "$ graphward": _command(root), **commands}


def options():
    """The keywords that each function takes through `**options`."""
    found = {}
    for name in graphward.__all__:
        item = getattr(graphward, name)
        hints = typing.get_type_hints(item.__init__ if inspect.isclass(item) else item)
        if "options" in hints:
            found[name] = sorted(typing.get_type_hints(*typing.get_args(hints["options"])))
    return found


def _parameter_breaks(old, new):
    for name, facts in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        # A parameter may become optional, and a keyword may gain a position.
        is_widened = (facts.get("kind"), new[name].get("kind")) == (
            "keyword_only",
            "positional_or_keyword",
        )
        for fact in facts.keys() - {"required", "kind" if is_widened else None}:
            if new[name].get(fact) != facts[fact]:
                yield f"the {fact} of {name} was {facts[fact]}, and is {new[name].get(fact)}"
    for name, facts in new.items():
        if facts.get("required") and not old.get(name, {}).get("required"):
            yield f"{name} is newly required"


def _breaks(old, new):
    if "parameters" in old:
        yield from _parameter_breaks(old["parameters"], new.get("parameters", {}))
    if ("parameters" in old) != ("parameters" in new):
        yield "it has changed between a callable and a value"
    for base in set(old.get("bases", ())) - set(new.get("bases", ())):
        yield f"it no longer derives from {base}"
    for method in set(new.get("abstract", ())) - set(old.get("abstract", ())):
        yield f"subclasses must now define {method}"


def breaks(old, new):
    """Each way in which a program written for `old` could fail under `new`."""
    gone = [f"{name} is gone" for name in old if name not in new]
    kept = [name for name in old if name in new]
    return gone + [f"{name}: {how}" for name in kept for how in _breaks(old[name], new[name])]
