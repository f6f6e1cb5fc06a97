"""Training that protects edges."""

from graphward.core.methods import Entry

METHODS: dict[str, Entry] = {}
# Kinds of model folder that this package writes, as "package.module:Class".
MODEL_KINDS: dict[str, str] = {}
