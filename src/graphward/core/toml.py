"""Reading users' TOML files: sweep specs and graphward.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphward.core.errors import InputError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell saves text
        return tomllib.loads(content.decode("utf-16" if is_wide else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Fix that line.") from None


def check_version(tables: Mapping[str, Any], what: str, newest: int) -> None:
    """Refuse a file from a later release. One without the key `version` is taken as current."""
    version = tables.get("version", newest)
    if type(version) is not int or version < 1:
        raise InputError(f"The {what}'s version is {version!r}. Write version = {newest}.")
    if version > newest:
        raise InputError(
            f"The {what} has version {version}, newer than {newest}. Upgrade Graphward."
        )
