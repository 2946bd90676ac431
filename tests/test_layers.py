"""Imports point the way that data flows, and stay out of a package's private parts."""

import ast
from pathlib import Path

import gdn

ROOT = Path(gdn.__file__).parent
LAYERS = ["tables", "signals", "model", "scoring", "explain", "storage", "live"]


def imports(folder):
    """Each file with the full name of each thing that it imports."""
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path, start + alias.name) for alias in node.names)


def test_no_package_imports_a_later_one():
    for place, layer in enumerate(LAYERS):
        later = tuple(f"gdn.{name}" for name in LAYERS[place + 1 :])
        assert [found for found in imports(ROOT / layer) if found[1].startswith(later)] == []


def test_formats_and_parsing_are_private_to_tables():
    private, project = ("gdn.tables.formats", "gdn.tables.parsing"), Path(__file__).parents[1]
    users = {
        path
        for folder in (ROOT, project / "app", project / "data", project / "benchmarks")
        for path, name in imports(folder)
        if name.startswith(private)
    }
    assert users
    assert [path for path in users if not path.is_relative_to(ROOT / "tables")] == []
