"""A program written for an earlier release finds every name that it used. Additions are free."""

import pytest
from formats import surface
from formats.results import holding, read

import graphward

SURFACES = {release: read(release / "surface.json") for release in holding("surface.json")}
# The key that lists each kind of method in its section of a spec.
LISTS = {"guards": "guards", "ownership": "defenses", "privacy": "mechanisms"}

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")


def each(table):
    return [
        pytest.param(release, name, facts, id=f"{release.name}-{name}")
        for release, pinned in SURFACES.items()
        for name, facts in pinned[table].items()
    ]


@pytest.mark.parametrize("release", SURFACES, ids=lambda path: path.name)
def test_every_function_class_command_and_flag_is_kept(release):
    assert surface.breaks(SURFACES[release]["names"], surface.names()) == []


@pytest.mark.parametrize(("release", "name", "keywords"), each("options"))
def test_a_function_takes_every_option(release, name, keywords):
    model, owner = release / "models" / "gcn", release / "owners" / "keyed"
    needed = {
        "Guarded": {"model": model, "guards": []},
        "audit": {"model": model, "effort": "quick", "questions": "theft", "workers": 1},
        "extract": {"model": model, "attack": "kernel"},
        "invert": {"model": model, "attack": "prior"},
        "protect": {"model": model},
        "train": {"settings": {"epochs": 1}},
        "verify": {"owner": owner, "suspect": model},
    }
    given = {"graph": release / "graph", **needed[name], **dict.fromkeys(keywords)}
    assert getattr(graphward, name)(**given) is not None
    with pytest.raises((graphward.InputError, TypeError), match="no_such_option"):
        getattr(graphward, name)(**given, no_such_option=None)


@pytest.mark.parametrize(("release", "label", "facts"), each("methods"))
def test_a_method_keeps_its_names_and_settings(release, label, facts):
    kind, name = label.split()

    def cells(spellings, settings):
        axes = {setting: [value] for setting, value in settings.items()}
        listed = {LISTS.get(kind, "attacks"): spellings, "settings": {name: axes}}
        return graphward.bench({kind: {"datasets": "demo", **listed}}, dry_run=True).cells

    assert name in [method["name"] for method in graphward.methods(kind)]
    # Spellings of one method make one cell between them.
    assert cells([name, *facts["aliases"]], facts["settings"]) == 1
    with pytest.raises(graphward.InputError, match="no_such_setting"):
        cells([name], {"no_such_setting": 1})


@pytest.mark.parametrize(("release", "track", "facts"), each("specs"))
def test_a_spec_keeps_every_key(release, track, facts, monkeypatch):
    monkeypatch.chdir(release)
    assert graphward.bench(facts["spec"], dry_run=True).cells == facts["cells"]


def _earlier(graph, model=None, *, seed=0): ...


@pytest.mark.parametrize(
    ("later", "is_break"),
    [
        (lambda graph="demo", model=None, seed=0, *, task=None: None, False),
        (lambda graph, model=None: None, True),
        (lambda graph, task=None, model=None, *, seed=0: None, True),
        (lambda graph, *, model=None, seed=0: None, True),
        (lambda graph, model=None, *, seed=1: None, True),
        (lambda graph, model=None, *, seed=0, task: None, True),
    ],
    ids=["widened", "removed", "shifted", "keyword only", "other default", "newly required"],
)
def test_the_comparison_tells_a_break_from_an_addition(later, is_break):
    old, new = ({"f": surface.signature(function)} for function in (_earlier, later))
    assert bool(surface.breaks(old, new)) == is_break
