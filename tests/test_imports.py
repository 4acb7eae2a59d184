import ast
from graphlib import TopologicalSorter
from pathlib import Path

import multidiscom

ROOT = Path(multidiscom.__file__).parent


def name_of(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def test_no_module_or_subpackage_imports_itself_through_others():
    sources = {name_of(path): path for path in ROOT.rglob("*.py")}
    modules, packages = {}, {}
    for name, path in sources.items():
        found = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module in sources:
                members = {f"{node.module}.{alias.name}" for alias in node.names}
                found |= {member if member in sources else node.module for member in members}
        modules[name] = found
        own, *others = (".".join(each.split(".")[:2]) for each in (name, *found))
        packages.setdefault(own, set()).update(set(others) - {own})
    assert "multidiscom.solver" in packages["multidiscom.tuning"]
    for graph in (modules, packages):
        TopologicalSorter(graph).prepare()
