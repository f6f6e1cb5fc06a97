"""Headers whose values come from the environment, and stay out of every message."""

import html
import json
import os
import re
from collections.abc import Mapping
from urllib.parse import quote

from graphward.core.errors import InputError

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_OWN = {"content-length", "content-type", "transfer-encoding", "inference-header-content-length"}


def _value_of(variable: str, called: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{called} holds characters that no header has. Set it again.")
    return value


class SecretHeaders:
    """A bearer token, if its variable is set, and the headers that `--header` names.

    No message repeats what was given as a variable, since it may be the secret itself.
    """

    def __init__(self, token_variable: str, variables: Mapping[str, str]) -> None:
        self.token_variable = token_variable
        token = _value_of(token_variable, token_variable).removeprefix("Bearer ")
        self.values = {"authorization": f"Bearer {token}"} if token else {}
        for name, variable in variables.items():
            if not _HEADER_NAME.fullmatch(name):
                raise InputError("Write --header as NAME=VARIABLE, such as X-Api-Key=MY_KEY.")
            if name.lower() in _OWN:
                raise InputError(f"Graphward sets {name} itself. Leave out that --header.")
            self.values[name.lower()] = _value_of(variable, f"The variable for {name}")
            if not self.values[name.lower()]:
                raise InputError(
                    f"The variable for the header {name} is empty or not set. Put the value in an "
                    f"environment variable, and give that variable's name: --header {name}=MY_KEY."
                )
        # Host chooses a model behind an ingress, and every request shows one.
        self.secret_names = sorted(self.values.keys() - {"host"})

    def removed_from(self, text: str) -> str:
        """`text` without the values, in the spellings in which servers echo them."""
        values = {*self.values.values()}
        # The credential alone, as after `Basic`, or in one cookie of several.
        values |= {part for value in values for part in re.split("[ ;,=]", value) if len(part) > 7}
        values |= {value.removeprefix("Bearer ") for value in values}
        spellings = set()
        for value in values:
            escaped = json.dumps(value)[1:-1]
            spellings |= {value, escaped, escaped.replace("/", "\\/"), repr(value)[1:-1]}
            spellings |= {html.escape(value), quote(value), quote(value, safe="")}
        longest_first = sorted(spellings, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        return re.sub(pattern, "[hidden]", text, flags=re.IGNORECASE) if pattern else text
