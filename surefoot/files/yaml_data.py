"""YAML as plain data, within limits of depth and size."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from surefoot.errors import InputError
from surefoot.files.text import MAX_TEXT_BYTES, read_bytes

MAX_YAML_DEPTH = 40
MAX_YAML_VALUES = 200_000  # with aliases expanded

# Text that is pasted from a web page has no-break spaces in its indents and after its signs.
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_SPACING = re.compile(rb"(?:^|[-:,])(?: |%b)+" % _NO_BREAK_SPACE, re.MULTILINE)


def read_yaml(path: Path) -> Any:
    """Plain data, or None for an empty file. Python tags are read as data and never run."""
    data = _SPACING.sub(
        lambda found: found[0].replace(_NO_BREAK_SPACE, b" "), read_bytes(path, MAX_TEXT_BYTES)
    )
    try:
        _check_extent(data)
        documents = [each for each in yaml.load_all(data, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = b"".join(data.splitlines()[number : number + 1])[:80].decode(errors="replace")
        hint = " Indent with spaces, not tabs." if "\t" in line else ""
        raise InputError(
            f"{path}, line {number + 1}: not usable YAML: {error.problem}, at {line!r}.{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path}: byte {error.position} is not text ({error.reason}). Save it as UTF-8."
        ) from None
    except (ValueError, KeyError) as error:  # a scalar that contradicts its own tag
        raise InputError(f"{path}: not usable YAML: {error}.") from None
    if len(documents) > 1:
        raise InputError(f"{path}: holds {len(documents)} YAML documents. Remove the '---' line.")
    return documents[0] if documents else None


def _check_extent(data: bytes) -> None:
    """Refuses deep nesting and alias bombs from the event stream, before anything is built."""
    anchored: dict[str | None, tuple[int, int]] = {}  # values and levels under each anchor
    opened: list[tuple[str | None, int]] = []
    deepest, values = [0], 0
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchored.pop(event.anchor, None)
            opened.append((event.anchor, values))
            deepest.append(len(opened))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            depth = deepest.pop()
            anchored[anchor] = (values - before, depth - len(opened))
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (1, 0)
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise _refusal(f"*{event.anchor} names no finished anchor", event)
            values += anchored[event.anchor][0]
            deepest[-1] = max(deepest[-1], len(opened) + anchored[event.anchor][1])
        if deepest[-1] > MAX_YAML_DEPTH:
            raise _refusal(f"nested past the limit of {MAX_YAML_DEPTH} levels", event)
        if values > MAX_YAML_VALUES:
            raise _refusal(f"past the limit of {MAX_YAML_VALUES} values, aliases included", event)


def _refusal(problem: str, where: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _refusal(f"'{key.value}' is given twice; keep one", key)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def inert(self, name: str, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return self.construct_sequence(node, deep=True)
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return node.value or name.removeprefix("name:")

    def integer(self, node: yaml.ScalarNode) -> int:
        # YAML 1.1 reads 010 as eight.
        decimal = re.fullmatch(r"[-+]?\d+", node.value)
        return int(node.value) if decimal else self.construct_yaml_int(node)


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.inert)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.integer)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
# YAML 1.1 reads 1e-3 and -.5 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"),
    list("-+.0123456789"),
)
