"""Print the figures of docs/links.md, as means over three seeds.

python benchmarks/links.py [ROW ...]
"""

import functools
import sys

from common import one_thread

from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions
from graphward.targets.defaults import defaults_for
from graphward.targets.subject import default_subject


@functools.cache
def links_named(name):
    return load_graph(name, ReadOptions(task="link"))


@functools.cache
def predictor_named(name, seed):
    graph = links_named(name)
    return default_subject(graph, defaults_for(graph).recipe({}), seed)


ROWS = {}

if __name__ == "__main__":
    one_thread()
    for row in sys.argv[1:] or ROWS:
        ROWS[row]()
