"""The forms in which the routes answer."""

from typing import Any

from fastapi import Response
from pydantic_core import to_json

BINARY = "application/octet-stream"


def json_reply(value: Any, status: int = 200) -> Response:
    """Records, dataclasses and plain values alike. A number that is not finite becomes null."""
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")
