"""Villus reads capsule endoscopy exams, offline. Research software, not a medical device.

Each name loads its part of the library on first use, so that importing Villus does nothing.
"""

from typing import Any, NoReturn

import lazy_loader

from villus.errors import InstallError, library_errors

__version__ = "0.7.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # The names are in __init__.pyi.


def __getattr__(name: str) -> Any:
    """A name whose libraries are missing fails when it is called, so that `help` and `import *` work."""
    try:
        with library_errors():
            return _load(name)
    except InstallError as error:
        failure = error

    def unavailable(*arguments: object, **options: object) -> NoReturn:
        raise failure

    unavailable.__name__, unavailable.__doc__ = name, str(failure)
    return unavailable
