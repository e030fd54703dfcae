"""The font in which a name is drawn."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from jaxvrd.core.console import log

_SHIPPED = "matplotlib/mpl-data/fonts/ttf/DejaVuSans-Bold.ttf"
_PLACEHOLDERS = "lastresort"  # this font has a box for every character


@cache
def font_for(text: str) -> str:
    """The file of a font that has all the characters: the one in matplotlib, or else an installed one."""
    shipped = str(distribution("matplotlib").locate_file(_SHIPPED))  # importing matplotlib is slow
    wanted = set(map(ord, text))
    if text.isascii() or wanted <= _characters(shipped):
        return shipped
    found = next((path for path in _installed() if wanted <= _characters(path)), None)
    if found is None:
        log.warning(
            f"No installed font has all the characters of {text}, so the drawing shows squares for some. "
            "Install one, such as Noto Sans for that script. The other results have the name as it is."
        )
    return found or shipped


@cache
def _installed() -> list[str]:
    """Lists the installed fonts. Bold sans-serif ones, like the shipped font, come first."""
    from matplotlib.font_manager import findSystemFonts

    names = {path: Path(path).name.lower() for path in findSystemFonts()}
    usable = [path for path, name in names.items() if _PLACEHOLDERS not in name]
    return sorted(usable, key=lambda path: ("sans" not in names[path], "bold" not in names[path], len(path), path))


@cache
def _characters(path: str) -> frozenset[int]:
    """Returns a font's code points, or an empty set if the font is unreadable or cannot be scaled."""
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())
