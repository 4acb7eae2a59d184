"""Build docs/reference.md from the docstrings: python docs/build_reference.py"""

import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("reference.md")
MODULES = ["multidiscom", "multidiscom.datasets", "multidiscom.plot", "multidiscom.study"]
# The public names of modules that are otherwise internal.
OTHERS = [
    "multidiscom.clinic.validation.Validation",
    "multidiscom.inference.stability.Stability",
    "multidiscom.moments.frobenius_weights",
    "multidiscom.moments.pairwise_moments",
    "multidiscom.solver.graphical_lasso",
    "multidiscom.report.diagnosis.Diagnosis",
    "multidiscom.report.equation.Equation",
    "multidiscom.report.summary.Summary",
    "multidiscom.report.summary.summarize",
]
LISTS = {"Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns"}
# The data that an estimator's methods take, which each need not describe again.
DATA = {
    "X": "As in `fit`, with the fitted columns, and NaN for missing values.",
    "y": "As in `fit`.",
    "sample_weight": "As in `fit`.",
}


def public_objects() -> dict[str, Any]:
    """Every public function and class, by the name under which it is imported."""
    paths = [f"{m}.{name}" for m in MODULES for name in importlib.import_module(m).__all__]
    found: dict[str, Any] = {}
    for path in paths + OTHERS:
        module, name = path.rsplit(".", 1)
        item = getattr(importlib.import_module(module), name)
        if (inspect.isclass(item) or inspect.isfunction(item)) and item not in found.values():
            found[path] = item
    return found


def public_methods(item: Any) -> dict[str, Any]:
    """The methods that this package, and not a base class from another, gives a class."""
    # Users only declare a family. Its methods are for the fit.
    if not inspect.isclass(item) or item.__module__.startswith("multidiscom.families"):
        return {}
    return {
        name: method
        for name, method in inspect.getmembers(item, inspect.isroutine)
        if not name.startswith("_")
        and str(getattr(method, "__module__", "")).startswith("multidiscom")
    }


def parameters(item: Any) -> list[inspect.Parameter]:
    """What a caller passes. A class with no Parameters of its own is a result or an error."""
    if inspect.isclass(item) and (issubclass(item, Exception) or is_result(item)):
        return []
    fields = getattr(item, "__dataclass_fields__", {})
    learnt = [name for name, field in fields.items() if not field.repr]
    return [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(item).parameters.values()
        if parameter.name not in ("self", *learnt)
    ]


def is_result(item: type) -> bool:
    return not hasattr(item, "fit") and "Parameters" not in sections(item)


def sections(item: Any) -> dict[str, str]:
    """A numpydoc docstring's sections by heading. The opening text is under ""."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item) or "", flags=re.M)
    found = {"": opening, **dict(zip(rest[::2], rest[1::2], strict=True))}
    if inspect.isfunction(item) and item.__module__.startswith("multidiscom.estimators"):
        own = found.get("Parameters", "")
        named = {name for names, _, _ in entries(own) for name in names.split(", ")}
        left = [p.name for p in parameters(item) if p.name in DATA.keys() - named]
        if listed := "".join(f"{name}\n    {DATA[name]}\n" for name in left) + own:
            return {"": opening, "Parameters": ""} | found | {"Parameters": listed}
    return found


def entries(section: str) -> list[tuple[str, str, str]]:
    """The name, type and description of each entry of a section such as Parameters."""
    found = []
    for entry in re.split(r"\n+(?=\S)", section.strip()):
        head, _, description = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        found.append((name.strip(), kind, " ".join(description.split())))
    return found


def prose(text: str) -> str:
    """The little reStructuredText that the docstrings use, as Markdown."""
    return re.sub(r":\w+:`~?", "`", text).replace("``", "`").replace("::\n", ":\n").strip()


def describe(path: str, item: Any) -> Iterator[str]:
    name = path.rsplit(".", 1)[1]
    if parameters(item) or not inspect.isclass(item):
        call = f"{name}{inspect.Signature(parameters(item))}"
        yield f"```python\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"
    for heading, body in sections(item).items():
        if heading:
            yield f"**{heading}**"
        if heading in LISTS:
            yield "\n".join(
                f"- `{name}`"
                + (f" ({prose(kind)})" if kind else "")
                + (f": {prose(text)}" if text else "")
                for name, kind, text in entries(body)
            )
        elif heading == "Examples":
            yield f"```pycon\n{body.strip()}\n```"
        else:
            yield prose(body)


def build() -> str:
    objects = public_objects()
    index: dict[str, list[str]] = {}
    for path in objects:
        module, name = path.rsplit(".", 1)
        index.setdefault(module, []).append(f"[{name}](#{path.replace('.', '').lower()})")
    blocks = [
        "# Reference",
        "Built from the docstrings by `python docs/build_reference.py`.",
        "\n".join(
            ["| Module | Names |", "|---|---|"]
            + [f"| `{module}` | {', '.join(links)} |" for module, links in index.items()]
        ),
    ]
    described: dict[Any, str] = {}
    for path, item in objects.items():
        blocks += [f"## {path}", *describe(path, item)]
        shared = []
        for name, method in public_methods(item).items():
            title = f"{item.__name__}.{name}"
            if (first := described.setdefault(method, title)) == title:
                blocks += [f"### {title}", *describe(title, method)]
            else:
                shared.append(f"[{name}](#{first.replace('.', '').lower()})")
        if shared:
            blocks.append(f"{item.__name__} also has {', '.join(shared)}.")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
