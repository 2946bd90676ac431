"""Imports point the way that data flows."""

import ast
from pathlib import Path

import gdn

LAYERS = ["tables", "signals", "model", "scoring", "explain", "storage", "live"]


def test_no_package_imports_a_later_one():
    root, backwards = Path(gdn.__file__).parent, []
    for place, layer in enumerate(LAYERS):
        later = tuple(f"gdn.{name}" for name in LAYERS[place + 1 :])
        for path in (root / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith(later):
                    backwards.append((path.name, node.module))
    assert backwards == []
