"""The shape of the code, as docs/code.md describes it."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

from support.pictures import ROOT


def imports(folder):
    """Each module's file and what it imports, inside functions too."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((path, f"{node.module}.{name.name}") for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path, name.name) for name in node.names)


def test_the_runtimes_parts_import_each_other_in_no_circle():
    needs = defaultdict(set)
    for path, name in imports("runtime"):
        part = path.relative_to(ROOT / "runtime" / "srmgap").parts[0].removesuffix(".py")
        if name.startswith("srmgap.") and name.split(".")[1] != part:
            needs[part].add(name.split(".")[1])
    assert "checks" in needs["detector"]
    TopologicalSorter(needs).prepare()


def test_the_packages_import_one_way():
    def packages(folder):
        return {name.partition(".")[0] for _, name in imports(folder)}

    assert not packages("runtime") & {"torch", "srmgap_train", "srmgap_export", "srmgap_bench"}
    assert "srmgap" in packages("train") and "srmgap_export" not in packages("train")
