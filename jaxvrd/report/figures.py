"""What every plot shares."""

from pathlib import PurePath

from matplotlib.figure import Figure

from jaxvrd.core.errors import require
from jaxvrd.formats.files import PathLike, writing

BLUE, ORANGE, GREEN, GREY = "#2a6fbb", "#e07b1a", "#2e9160", "#9aa0a6"
_KINDS = ("png", "svg", "pdf", "jpg")


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def escape_math(text: str) -> str:
    """Escapes dollar signs, since Matplotlib reads the text between them as a formula."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        kind = PurePath(str(path)).suffix[1:].lower()
        require(kind in _KINDS, f"{path}: a plot's name must end in .{', .'.join(_KINDS)}.")
        with writing(path) as file:
            figure.savefig(file, format=kind, dpi=110)
    return figure
