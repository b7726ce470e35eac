"""Reads JSON and XML as one kind of tree, and follows paths such as `data.rates` into it.

A tree has objects, lists, text and None. A number stays the text that was written.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from brp.core.errors import Code, PlatformError
from brp.core.text import decode
from brp.files import containers

Node = Any
OWN_TEXT = ""
"""An XML element that has attributes keeps its own text under this key."""
_NAMED_VALUES = (("id", "value"), ("rel", "href"))

_STEP = re.compile(r"""\.?(?:"(?P<quoted>[^"]*)"|\{(?P<each>\w+)\}|\[(?P<index>\d+|\*?)\]|(?P<bare>[^."\[\]{}]+))""")


class XmlObject(dict[str, Node]):
    """This is an XML element. Unlike a JSON object, it has no key at all for a list that is empty."""


def is_tree(data: bytes) -> bool:
    return containers.other_kind(data) in (containers.JSON, containers.XML)


def read_tree(data: bytes | str) -> Node:
    """Parse JSON or XML. The top of an XML tree is an object whose one key is the name of the root element."""
    try:
        if containers.other_kind(data if isinstance(data, bytes) else data.encode(errors="replace")) != containers.XML:
            text = decode(data) if isinstance(data, bytes) else data
            return json.loads(text, parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)
        root = read_xml(data)
        return {_name(root.tag): _element(root)}
    except (ValueError, RecursionError) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the file is not JSON, or is cut short ({error})") from error


def read_xml(data: bytes | str) -> Element:
    try:
        return ElementTree.fromstring(data.lstrip(), forbid_dtd=True)
    except DefusedXmlException as error:
        raise PlatformError(Code.FILE_UNRECOGNISED, "the XML has a DTD or entities, which are not read") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise PlatformError(Code.FILE_DAMAGED, f"the XML is cut short or malformed ({error})") from error


def is_plain(node: Node) -> bool:
    return not isinstance(node, dict | list)


def cell_of(node: Node) -> str:
    """Write a plain value as a table's cell."""
    if isinstance(node, bool):
        return str(node).lower()
    return "" if node is None else str(node).strip().encode(errors="replace").decode()


def flatten(node: Node, without: str | None = None) -> dict[str, str]:
    """Give an object's plain values, apart from those under the key `without`.

    The values of a nested object get dotted names. Lists are left out, unless they are lists of named values.
    """
    fields: dict[str, str] = {}
    for name, value in node.items() if isinstance(node, dict) else ():
        if name == without:
            continue
        if is_plain(value):
            fields[name] = cell_of(value)
        else:
            inner = flatten(by_name(value))
            fields |= {f"{name}.{key}" if key else name: text for key, text in inner.items()}
    return fields


def by_name(node: Node) -> Node:
    """Turn a list of named values, such as SDMX's dimensions or a reply's links, into an object."""
    for name, value in _NAMED_VALUES if isinstance(node, list) and node else ():
        if all(isinstance(item, dict) and is_plain(item.get(name, [])) and value in item for item in node):
            return {cell_of(item[name]): item[value] for item in node}
    return node


def _object(pairs: list[tuple[str, Node]]) -> dict[str, Node]:
    """Build a JSON object. A key with two values is refused, since the parser would drop one in silence."""
    found = dict(pairs)
    for key, value in pairs if len(found) < len(pairs) else ():
        if found[key] != value:
            raise PlatformError(Code.FILE_AMBIGUOUS, f"the JSON gives {key} two different values", "Ask the provider.")
    return found


def _element(element: Element) -> Node:
    text = (element.text or "").strip()
    attributes = {_name(name): value for name, value in element.attrib.items() if "XMLSchema-instance}" not in name}
    if not (attributes or len(element)):
        return text or None
    children: dict[str, list[Node]] = {}
    for child in element:
        children.setdefault(_name(child.tag), []).append(_element(child))
    named = {name: found[0] if len(found) == 1 else found for name, found in children.items()}
    return XmlObject(attributes | named | ({OWN_TEXT: text} if text else {}))


def _name(tag: str) -> str:
    """Drop a name's namespace."""
    return tag.rpartition("}")[2]


@dataclass(frozen=True)
class PathStep:
    """A step goes to one key of an object, or to one position in a list."""

    name: str
    is_each: bool = False
    """If true, the step goes to every key of an object, and `name` becomes the heading of those keys."""


@cache
def read_path(path: str) -> tuple[PathStep, ...]:
    """Split a path into its steps. JMESPath's `[]`, `[0]` and `*`, and JSONPath's `$`, are understood too."""
    text, steps, at = path.strip().removeprefix("$").strip("."), [], 0
    while at < len(text):
        if not (found := _STEP.match(text, at)):
            raise ValueError(f"{path} is not a path such as data.rates or rates.{{quote}}")
        at = found.end()
        if found["each"] or found["bare"] == "*":
            steps.append(PathStep(found["each"] or "key", is_each=True))
        elif found["index"] not in ("", "*"):
            steps.append(PathStep(found["quoted"] or found["index"] or found["bare"] or ""))
    return tuple(steps)


def write_key(key: str) -> str:
    return f'"{key}"' if re.search(r"[.\[\]{}]", key) else key


def key_in(node: dict[str, Node], name: str) -> str | None:
    """Find the key of an object that a step names, in any letter case."""
    return name if name in node else next((key for key in node if key.casefold() == name.casefold()), None)


def look_up(node: Node, path: str) -> Node | list[Node]:
    """Give the plain value at a path, or a list of them if the path goes through a list or ends at one.

    Raise LookupError if the path leads to neither. A key that has dots in it may be written as it is.
    """
    try:
        found = _follow(node, [step.name for step in read_path(path)])
    except ValueError:
        raise LookupError(path) from None
    return list(_plain_values(found, path)) if isinstance(found, list) else next(_plain_values(found, path))


def _follow(node: Node, names: Sequence[str]) -> Node:
    if not names:
        return node
    if isinstance(node, list) and names[0].isdigit():
        return _follow(node[int(names[0])], names[1:])
    if isinstance(named := by_name(node), dict):
        for count in range(1, len(names) + 1):
            if (key := key_in(named, ".".join(names[:count]))) is not None:
                return _follow(named[key], names[count:])
    if isinstance(node, list):
        return [_follow(item, names) for item in node]
    if names[0] == "0" and node is not None:  # In XML, a list of one looks like no list.
        return _follow(node, names[1:])
    raise LookupError(names[0])


def _plain_values(node: Node, path: str) -> Iterator[Node]:
    if isinstance(node, list):
        for item in node:
            yield from _plain_values(item, path)
    elif is_plain(node) or OWN_TEXT in node:
        yield node if is_plain(node) else node[OWN_TEXT]
    else:
        raise LookupError(path)
