"""Write api.md from the docstrings of the public names: ``python docs/build_api.py``."""

import inspect
import re
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import twomeans as tm

OUTPUT_PATH = Path(__file__).with_name("api.md")
PARAMETER_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises")


def list_public_objects():
    """Map each public name, each class that one returns, and their methods, to its title."""
    pending = [(f"tm.{name}", getattr(tm, name)) for name in tm.__all__]
    pending += [(f"tm.plots.{name}", getattr(tm.plots, name)) for name in tm.plots.__all__]
    titles = {}
    for title, item in pending:
        if not callable(item) or not item.__module__.startswith("twomeans") or item in titles:
            continue
        titles[item] = title
        if inspect.isclass(item):
            members = inspect.getmembers_static(item, inspect.isfunction)
            pending += [(f"{title}.{name}", m) for name, m in members if not name.startswith("_")]
        elif inspect.isclass(result := item.__annotations__.get("return")):
            pending += [(result.__name__, result)] * ("." not in item.__qualname__)
    return dict(sorted(titles.items(), key=lambda pair: (not pair[1].startswith("tm."), pair[1])))


def format_signature(title, item):
    signature = inspect.signature(item, annotation_format=inspect.Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return f"{title}{inspect.Signature(parameters)}"


def format_prose(lines):
    return re.sub(r"``(.+?)``", r"`\1`", "\n".join(lines), flags=re.S)


def format_entry(item, title):
    sections = NumpyDocString(inspect.getdoc(item))
    is_method = inspect.isfunction(item) and "." in item.__qualname__
    blocks = [f"{'###' if is_method else '##'} {title}"]
    if inspect.isfunction(item) or sections["Parameters"]:
        blocks.append(f"`{format_signature(title, item)}`")
    blocks += [format_prose(sections[name]) for name in ("Summary", "Extended Summary", "Notes")]
    for name in filter(sections.get, PARAMETER_SECTIONS):
        rows = []
        for row in sections[name]:
            label = ", ".join(filter(None, (row.name and f"`{row.name}`", row.type)))
            rows.append(": ".join(filter(None, (f"- {label}", " ".join(row.desc).strip()))))
        blocks += [f"**{name}**", format_prose(rows)]
    examples = "\n".join(sections["Examples"])
    for paragraph in examples.split("\n\n"):
        is_code = paragraph.startswith(">>>")
        blocks.append(f"```pycon\n{paragraph}\n```" if is_code else format_prose([paragraph]))
    return "\n\n".join(filter(None, blocks))


def format_reference():
    """Return the text of api.md."""
    header = "# API reference\n\nGenerated from the docstrings by `python docs/build_api.py`."
    entries = [format_entry(item, title) for item, title in list_public_objects().items()]
    return "\n\n".join([header, *entries]) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(format_reference(), "utf-8")
