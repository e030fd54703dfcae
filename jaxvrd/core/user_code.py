"""The Python files that make up a user's own part."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jaxvrd.core.plugins import import_object

_INSTALLED = ("site-packages", "dist-packages")


def source_files(name: str) -> set[Path]:
    """Finds the file of an import path, and all files of its folder or package that it imports, directly or not."""
    module = name.rpartition(":")[0]
    if module.endswith(".py"):
        first = Path(module).expanduser().resolve()
        root = first.parent
    else:
        import_object(name)
        if not (file := getattr(sys.modules[module], "__file__", None)):
            return set()
        first = Path(file).resolve()
        module_path = first.parent if first.stem == "__init__" else first
        root = module_path.parents[module.count(".")]
    # Beside an installed package lie all the libraries, which are not the user's code.
    within = root / module.partition(".")[0] if root.name in _INSTALLED else root
    jaxvrd = Path(__file__).resolve().parents[1]
    found = {first}
    pending = [first]
    while pending:
        for imported in _imported_files(pending.pop(), root):
            if imported not in found and imported.is_relative_to(within) and not imported.is_relative_to(jaxvrd):
                found.add(imported)
                pending.append(imported)
    return found


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    """Yields the files that a file imports, also inside functions that have not run yet."""
    for folder, dotted in _imports(file, root):
        for part in dotted.split("."):
            folder = folder / part
            yield from filter(Path.is_file, (folder.parent / f"{part}.py", folder / "__init__.py"))


def _imports(file: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Each imported name, with the folder in which it is looked up."""
    with suppress(SyntaxError, ValueError):  # a compiled module, or a fault that shows when it is imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((root, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                folder = file.parents[node.level - 1] if node.level else root
                yield from ((folder, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)
