"""The rule for links, in an upload and in a download."""

from pathlib import PurePath


def stays_inside(link: str, target: str) -> bool:
    """Tells whether a link stays in its top folder, given that all others do. After another link, ".." could lead anywhere."""
    parts = PurePath(target).parts
    up = parts.count("..")
    return bool(target) and not PurePath(target).anchor and ".." not in parts[up:] and up <= link.count("/")
