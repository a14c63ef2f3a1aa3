"""Reading the versioned JSON records that Villus stores."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from villus.errors import NewerFormatError, VillusError


class Record(BaseModel):
    """An immutable value that is stored as JSON."""

    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)


R = TypeVar("R", bound=Record)


def read_record(path: Path, kind: type[R], *, newest: int, error: type[VillusError], remedy: str) -> R:
    """Read a record that has a `format_version`, refusing a damaged or newer one by name."""
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > newest:
            raise NewerFormatError(
                f"{path} has format version {content['format_version']}, from a newer Villus; "
                f"this one reads up to {newest}. Upgrade Villus."
            )
        return kind.model_validate(content)
    except ValidationError as cause:
        first = cause.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise error(f"{path} is damaged ({place}: {first['msg']}). {remedy}") from cause
    except (OSError, ValueError, KeyError, TypeError) as cause:
        raise error(f"{path} is damaged or unreadable ({cause}). {remedy}") from cause
