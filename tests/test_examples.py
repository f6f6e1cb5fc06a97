"""The examples in the public docstrings run, and print what they say."""

import doctest

import pytest

import graphward

MAIN = "Guarded audit bench extract init inspect invert methods protect train verify"


@pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")
@pytest.mark.parametrize("name", MAIN.split())
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(graphward, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {"graphward": graphward}, name, None, 0)
    result = doctest.DocTestRunner(verbose=False).run(example)
    assert result.attempted
    assert not result.failed
