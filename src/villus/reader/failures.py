"""What went wrong, in words for the page."""

from villus.errors import VillusError


def explain(error: Exception) -> str:
    if isinstance(error, VillusError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}. Check the folder's permissions and the free space."
    return f"This is a fault in Villus ({type(error).__name__}: {error})."
