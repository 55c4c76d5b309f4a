"""Writing the generated reference from the source. `make docs` runs this, and `make lint` checks the stored pages."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe
import griffe2md
import typer

from horoball import limits
from horoball_cli.main import app

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- `make docs` writes this page from the source. Edit the source, not this file. -->"
SOURCE_FOLDERS = ("core", "readers", "client_sdk", "server")
PACKAGES = ("horoball", "horoball_readers", "horoball_sdk", "horoball_marketer", "horoball_server")
API_STYLE: Any = {
    "heading_level": 2,
    "members_order": "source",
    "show_if_no_docstring": False,
    "show_object_full_path": False,
    "show_root_members_full_path": False,
    "show_signature_annotations": True,
    "show_bases": True,
    "inherited_members": False,
    "line_length": 110,
    "summary": False,
}
SETTINGS = {
    "The coordinator": "horoball_server.coordinator.config.CoordinatorConfig",
    "The coordinator's [http]": "horoball_server.runtime.settings.HttpSettings",
    "The coordinator's [policy]": "horoball.private_sum.policy.Policy",
    "The coordinator's [helper]": "horoball_server.helper.config.HelperCard",
    "The helper": "horoball_server.helper.config.HelperConfig",
}
"""The class that holds each table of config.toml, under the table's heading."""
LEAST_MESSAGE_WORDS = 5
"""The fewest fixed words that make an error's message worth quoting without its particulars."""


def pages() -> dict[str, str]:
    """Return the text of each generated page, by its file's name."""
    source = _load_source()
    bodies = {
        "sdk.md": _api("The SDK", source, ("horoball_sdk", "horoball_sdk.testing"), first="Profile"),
        "client.md": _api(
            "The marketers' Python client",
            source,
            ("horoball_marketer", "horoball_marketer.starts"),
            first="connect",
        ),
        "commands.md": _commands(),
        "settings.md": _settings(source),
        "limits.md": _limits(source),
        "errors.md": _errors(),
    }
    return {name: f"{NOTICE}\n\n" + "\n\n".join(parts) + "\n" for name, parts in bodies.items()}


def _load_source() -> griffe.ModulesCollection:
    loader = griffe.GriffeLoader(
        search_paths=[ROOT / folder for folder in SOURCE_FOLDERS],
        docstring_parser=griffe.Parser.google,
        docstring_options={"warnings": False},
        allow_inspection=False,
    )
    for package in PACKAGES:
        loader.load(package)
    return loader.modules_collection


def _api(
    title: str, source: griffe.ModulesCollection, modules: Sequence[str], *, first: str
) -> Iterator[str]:
    """Yield the reference of the public names in some modules, with the entry point `first` at the top."""
    yield f"# {title}"
    for path in modules:
        module = source[path]
        public = [
            name for name, member in module.members.items() if member.is_public and not member.is_module
        ]
        public.sort(key=lambda name: (name != first, name.lower()))
        text = griffe2md.render_object_docs(module, API_STYLE | {"members": public})
        # Its links to types are anchors that only a site's generator would resolve.
        text = re.sub(r"\[([^][]*)\]\(#[^)]*\)", r"\1", text)
        text = re.sub(
            r'(?s)<details class="example".*?</summary>\s*(.*?)\s*</details>', r"```python\n\1\n```", text
        )
        yield re.sub(r"\s*\n\s*\n", "\n\n", text).strip()


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "Each command prints its part of this page with `--help`."
    group: Any = typer.main.get_command(app)
    for name in sorted(group.commands):
        yield from _command(group.commands[name], f"horoball {name}", "##")


def _command(command: Any, words: str, level: str) -> Iterator[str]:
    yield f"{level} {words}"
    yield command.help
    if command.params:
        yield _table(("Argument or option", "Default", "Meaning"), map(_parameter, command.params))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(subcommand, f"{words} {name}", f"{level}#")


def _parameter(parameter: Any) -> tuple[str, str, str]:
    if parameter.param_type_name == "argument":
        usage = f"`{parameter.name.rstrip('_').upper()}`"
    else:
        usage = ", ".join(f"`{name}`" for name in (*parameter.opts, *parameter.secondary_opts))
        if parameter.metavar:
            usage += f" `{parameter.metavar}`"
    default = f"`{parameter.default}`" if parameter.default else ""
    return usage, "required" if parameter.required else default, parameter.help or ""


def _settings(source: griffe.ModulesCollection) -> Iterator[str]:
    yield "# Settings and metrics"
    yield "Each server reads `config.toml` in its folder when it starts, and refuses a setting that it does not know."
    for heading, path in SETTINGS.items():
        yield f"## {heading}"
        yield _table(("Setting", "Default", "Meaning"), _fields(source[path]))
    yield "## Metrics"
    yield "`serve --metrics HOST:PORT` gives these to Prometheus, over plain HTTP and with no authentication."
    yield _table(("Metric", "Kind", "Labels", "Meaning"), _metrics())


def _fields(kind: griffe.Class) -> Iterator[tuple[str, str, str]]:
    """Yield the name, default and meaning of each field of a pydantic model or a dataclass."""
    loaded = getattr(import_module(kind.module.path), kind.name)
    fields = getattr(loaded, "model_fields", None) or loaded.__dataclass_fields__
    for name, field in fields.items():
        owners = (owner for owner in (kind, *kind.mro()) if name in owner.members)
        meanings = (owner[name].docstring.value for owner in owners if owner[name].docstring)
        is_plain = isinstance(field.default, str | int | float) and field.default != ""
        default = f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"
        yield f"`{name}`", default if is_plain else "", next(meanings, "")


def _metrics() -> Iterator[tuple[str, str, str, str]]:
    for call in _calls(ROOT / "server"):
        if ast.unparse(call.func) in ("Counter", "Gauge", "Histogram") and len(call.args) > 1:
            kind = ast.unparse(call.func).lower()
            name, meaning, *rest = map(ast.literal_eval, call.args)
            labels = ", ".join(f"`{label}`" for labels in rest for label in labels)
            yield f"`{name}_total`" if kind == "counter" else f"`{name}`", kind, labels, meaning


def _limits(source: griffe.ModulesCollection) -> Iterator[str]:
    yield "# Limits"
    yield source["horoball.limits"].docstring.value
    rows = [
        (
            f"`{name}`",
            _amount(name, getattr(limits, name)),
            member.docstring.value if member.docstring else "",
        )
        for name, member in source["horoball.limits"].members.items()
    ]
    yield _table(("Limit", "Value", "Meaning"), rows)


def _amount(name: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return "<br>".join(f"`{key}`: {size:,} and {rate:,}" for key, (size, rate) in value.items())
    for unit, size in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if "_BYTES" in name and value % size == 0:
            return f"{value // size} {unit}"
    return f"{value:,}"


def _errors() -> Iterator[str]:
    yield "# Errors"
    yield (
        "Every refusal has a stable reason for programs, and a message for people. Python raises a `HoroballError` "
        "with the `reason`. Over gRPC and HTTP, the reason is in the `google.rpc.ErrorInfo` detail. This table gives "
        "one of each reason's messages, with … in place of its particulars."
    )
    found: dict[str, tuple[str, str]] = {}
    for folder in SOURCE_FOLDERS:
        for reason, kind, message in _refusals(ROOT / folder):
            telling = message if len(re.findall(r"\w+", message)) >= LEAST_MESSAGE_WORDS else ""
            if reason not in found or len(telling) > len(found[reason][1]):
                found[reason] = (kind, telling)
    rows = [(f"`{reason}`", f"`{kind}`", message) for reason, (kind, message) in sorted(found.items())]
    yield _table(("Reason", "Error", "Message"), rows)


def _refusals(folder: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the reason, the class and the message of each error that the source under a folder makes."""
    for tree in _trees(folder):
        nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.Call)]
        assigned: dict[str, ast.expr] = {}
        for node in sorted(nodes, key=lambda node: node.lineno):
            match node:
                case ast.Assign(targets=[ast.Name(name)], value=value):
                    assigned[name] = value
                case ast.Call(func=ast.Name(kind), args=[ast.Constant(str(reason)), message, *_]):
                    if kind.endswith("Error") and reason.isupper():
                        if isinstance(message, ast.Name):
                            message = assigned.get(message.id, message)
                        yield reason, kind, _fixed_words(message)


def _fixed_words(message: ast.expr) -> str:
    match message:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr(parts):
            return "".join(map(_fixed_words, parts))
    return "…"


def _trees(folder: Path) -> Iterator[ast.Module]:
    for path in sorted(folder.rglob("*.py")):
        if not {"testing", "v1"} & set(path.relative_to(folder).parts):
            yield ast.parse(path.read_text("utf-8"))


def _calls(folder: Path) -> Iterator[ast.Call]:
    return (node for tree in _trees(folder) for node in ast.walk(tree) if isinstance(node, ast.Call))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for name, text in pages().items():
        (folder / name).write_text(text, "utf-8")
