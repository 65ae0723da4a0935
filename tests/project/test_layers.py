"""Imports go down the layers that docs/architecture.md lists."""

import ast
import re

from devtools.programs import ROOT

PACKAGE = ROOT / "src" / "lowtide"


def layers():
    page = (ROOT / "docs" / "architecture.md").read_text()
    return re.findall(r"^\| `(\w+)(?:\.py|/)` \|", page, re.MULTILINE)


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "lowtide":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("lowtide."):
            yield node.module.split(".")[1]


def test_the_page_lists_every_layer():
    found = {path.stem for path in PACKAGE.iterdir() if path.is_dir() or path.suffix == ".py"}
    assert {name for name in found if not name.startswith("__")} == set(layers())


def test_no_import_goes_up():
    order = layers()
    upward = [
        (str(path), name)
        for path in PACKAGE.rglob("*.py")
        if (own := path.relative_to(PACKAGE).parts[0].removesuffix(".py")) in order
        for name in imported_layers(path)
        if name in order[order.index(own) + 1 :]
    ]
    assert not upward
