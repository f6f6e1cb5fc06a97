"""Keyword-only, validated settings: the base of every method and recipe."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from graphward.core.errors import InputError, unknown


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some settings replaced.

        Dotted names reach nested ones, as in `recipe.hidden`; `hidden` will do if it is unique.
        """
        values = {name: getattr(self, name) for name in type(self).model_fields}
        for path, value in changes.items():
            longer = [known for known in self.flat() if known.endswith(f".{path}")]
            is_short = path not in values and len(longer) == 1
            name, _, rest = (longer[0] if is_short else path).partition(".")
            if name not in values or (rest and not isinstance(values[name], Settings)):
                raise unknown("setting", path, self.flat())
            if rest:
                value = values[name].changed({rest: value})
            elif isinstance(values[name], Settings) and isinstance(value, Mapping):
                value = values[name].changed(value)
            elif isinstance(values[name], tuple) and isinstance(value, str):
                value = value.split(",")
            values[name] = value
        try:
            return type(self)(**values)
        except ValidationError as error:
            first = error.errors()[0]
            setting = f" {first['loc'][0]} = {first['input']!r}" if first["loc"] else "s"
            raise InputError(f"Cannot use the setting{setting}: {first['msg']}.") from None

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted name, as JSON values."""
        values = {}
        for name, value in self.model_dump(mode="json").items():
            nested = getattr(self, name)
            if isinstance(nested, Settings):
                values.update({f"{name}.{key}": inner for key, inner in nested.flat().items()})
            else:
                values[name] = value
        return values
