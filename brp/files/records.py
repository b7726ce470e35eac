"""Makes a table of the records that a path leads to in JSON or XML, or describes the paths that there are."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from brp.core.errors import Code, PlatformError
from brp.core.text import listed
from brp.files.cells import LIKE_A_RATE
from brp.files.tables import PLACE, Table, label
from brp.files.trees import (
    OWN_TEXT,
    Node,
    PathStep,
    XmlObject,
    by_name,
    cell_of,
    flatten,
    is_plain,
    is_tree,
    key_in,
    look_up,
    read_path,
    read_tree,
    write_key,
)

VALUE = "value"
"""This heads a record that is a plain value, and the text of an XML element."""
_MOST_AROUND = 500
"""If an object around the records has more values than this, its nested ones are read only where they are named."""

_KEYED_BY = {"date": r"\d{4}-?\d\d-?\d\d.*", "quote": "[A-Z]{3}", "pair": "[A-Z]{3}[-/_]?[A-Z]{3}"}
_SAMPLE = 20


@dataclass(frozen=True)
class _Outer:
    """This is an object that the path has gone through, by the key `entered`."""

    node: dict[str, Node]
    entered: str

    @cached_property
    def fields(self) -> dict[str, str]:
        fields = flatten(self.node, without=self.entered)
        return fields if len(fields) <= _MOST_AROUND else {key: fields[key] for key in self.node if key in fields}


@dataclass(frozen=True)
class _Record:
    node: Node
    outers: tuple[_Outer, ...] = ()
    keys: dict[str, str] = field(default_factory=dict)
    """These are the keys that the path's `{name}` steps went through, by that name."""


def tree_table(root: Node, path: str, wanted: Collection[str] = ()) -> Table | None:
    """Read the records at a path as a table, or give None if the path leads nowhere.

    A record's headings are its own keys, and those of the objects around it. A heading in `wanted` may also be a path
    into a list. Where such paths lead to lists of values, the lists are read side by side.
    """
    steps = read_path(path)
    if _is_xml(root) and not (steps and key_in(root, steps[0].name)):  # The root element may be left out.
        steps = (PathStep(*root), *steps)
    if not (found := list(_walk(_Record(root), steps))):
        return None
    rows: list[dict[str, str]] = []
    own_headings: dict[str, None] = {}
    has_lists = False
    for record in filter(None, found):
        own = _own_fields(record)
        around = _fields_around(record, own)
        named, lists = _look_up_all(record, _not_among(wanted, [*own, *around]))
        has_lists |= bool(lists)
        for position in _side_by_side(lists):
            own_headings |= dict.fromkeys(own | position)
            # What is around a record may hold the next page's address, with its key, so it is not kept.
            place = {"location": f"record {len(rows) + 1}", "raw_row": json.dumps(own | position)}
            rows.append(_renamed_apart(around | named | own | position) | place)
    table = Table.of_records(rows)
    return replace(
        table,
        around=frozenset(index for index, name in enumerate(table.header) if name not in own_headings),
        is_of_series=has_lists or any(step.is_each for step in steps),
    )


def numbers_outside(root: Node, table: Table) -> tuple[str, ...]:
    """Name the paths that have a value like a rate which is in no cell of a table."""
    cells = {cell for index in range(len(table.header)) for cell in table.body[str(index)].unique()}
    paths = listed((path for path, text in _leaves(root, "") if text not in cells and re.match(LIKE_A_RATE, text)), 12)
    return () if paths == listed([]) else (f"Did not read the numbers at these paths: {paths}",)


def _leaves(node: Node, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, f"{path}.{key}" if path and key else path or key)
    elif isinstance(node, list):
        for item in node:
            yield from _leaves(item, path)
    else:
        yield path, cell_of(node)


def _is_xml(root: Node) -> bool:
    return isinstance(root, dict) and len(root) == 1 and isinstance(next(iter(root.values())), XmlObject)


def _walk(at: _Record, steps: Sequence[PathStep]) -> Iterator[_Record | None]:
    """Yield each record that the steps lead to. Yield None where they lead to a place that is there but is empty."""
    node = at.node
    if node in (None, [], {}) and (steps or not at.keys):
        yield None
    elif isinstance(node, list) and steps and steps[0].name.isdigit():
        for item in node[int(steps[0].name) :][:1]:
            yield from _walk(replace(at, node=item), steps[1:])
    elif isinstance(node, list) and (steps or not all(map(is_plain, node))):
        for item in node:
            yield from _walk(replace(at, node=item), steps)
    elif not steps:
        yield at
    elif isinstance(node, dict):
        yield from _enter(at, steps[0], steps[1:])
    elif isinstance(node, str) and is_tree(node.encode(errors="replace")):  # SOAP may wrap one document in another.
        yield from _walk(replace(at, node=read_tree(node)), steps)


def _enter(at: _Record, step: PathStep, rest: Sequence[PathStep]) -> Iterator[_Record | None]:
    if step.is_each:
        for key, value in at.node.items():
            yield from _walk(_Record(value, at.outers, at.keys | {step.name: cell_of(key)}), rest)
    elif (key := key_in(at.node, step.name)) is not None:
        yield from _walk(_Record(at.node[key], (*at.outers, _Outer(at.node, key)), at.keys), rest)
    elif isinstance(at.node, XmlObject) and all(map(is_plain, at.node.values())):
        yield None


def _own_fields(record: _Record) -> dict[str, str]:
    node = record.node
    if isinstance(node, list):
        return record.keys | {str(position): cell_of(item) for position, item in enumerate(node)}
    fields = flatten(node) if isinstance(node, dict) else {VALUE: cell_of(node)}
    if OWN_TEXT in fields:
        fields["text" if VALUE in map(label, fields) else VALUE] = fields.pop(OWN_TEXT)
    return fields | record.keys


def _fields_around(record: _Record, own: dict[str, str]) -> dict[str, str]:
    """Give the values around a record. One whose name is taken further in is headed `outer.NAME`."""
    around: dict[str, str] = {}
    for outer in reversed(record.outers):
        taken = set(map(label, own | around)) if outer.fields else set()
        around = {f"outer.{name}" if label(name) in taken else name: x for name, x in outer.fields.items()} | around
    return around


def _renamed_apart(fields: dict[str, str]) -> dict[str, str]:
    """Put in capitals any heading that is one of the table's own columns. It is still found, as case is ignored."""
    return {name.upper() if name in PLACE else name: text for name, text in fields.items()}


def _not_among(wanted: Collection[str], headings: list[str]) -> list[str]:
    labels = set(map(label, headings))
    return [heading for heading in wanted if label(heading) not in labels]


def _look_up_all(record: _Record, paths: list[str]) -> tuple[dict[str, str], dict[str, list[Node]]]:
    """Follow each path from the record or else from around it, and give the plain values and the lists apart."""
    found: dict[str, Node] = {}
    for path in paths:
        places = [record.node]
        for outer in reversed(record.outers):  # Going back in by the same key would reach the other records.
            places.append({key: value for key, value in outer.node.items() if key != outer.entered})
        for place in places:
            with suppress(LookupError):
                found[path] = look_up(place, path)
                break
    lists = {path: value for path, value in found.items() if isinstance(value, list)}
    return {path: cell_of(value) for path, value in found.items() if path not in lists}, lists


def _side_by_side(lists: dict[str, list[Node]]) -> list[dict[str, str]]:
    if len({len(values) for values in lists.values()}) > 1:
        lengths = ", ".join(f"{path} has {len(values)}" for path, values in lists.items())
        raise PlatformError(Code.FILE_DAMAGED, f"lists that are read side by side differ in length: {lengths}")
    positions = zip(*lists.values(), strict=True) if lists else [()]
    return [dict(zip(lists, map(cell_of, values), strict=True)) for values in positions]


def record_paths(root: Node) -> list[str]:
    """List the paths that could be a mapping's `records`, the deepest first."""
    return [".".join(path) or "." for path in sorted(dict.fromkeys(_paths(root, ())), key=len, reverse=True)]


def list_paths(node: Node, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Name the lists of plain values within a record, which are not among its headings."""
    for key, value in node.items() if isinstance(node, dict) else ():
        for item in value[:1] if isinstance(value, list) else [value]:
            if isinstance(value, list) and is_plain(item):
                yield ".".join((*path, key))
            yield from list_paths(item, (*path, key))


def _paths(node: Node, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(node, list):
        if node and not any(map(is_plain, node)) and by_name(node) is node:
            yield path
        for item in node[:_SAMPLE]:
            yield from _paths(item, path)
    elif isinstance(node, dict) and not (isinstance(node, XmlObject) or _is_xml(node)) and (name := _keyed_by(node)):
        inner = list(_paths(next(iter(node.values())), (*path, f"{{{name}}}")))
        yield from inner or [(*path, f"{{{name}}}")]
    elif isinstance(node, dict):
        inner = [found for key, value in node.items() for found in _paths(value, (*path, write_key(key)))]
        yield from inner or [path]
    elif isinstance(node, str) and node.startswith("<") and is_tree(node.encode(errors="replace")):
        yield from _paths(read_tree(node), path)


def _keyed_by(node: dict[str, Node]) -> str | None:
    """Say what an object's keys are, if most are dates, currencies or pairs."""
    for name, pattern in _KEYED_BY.items():
        if 2 * sum(bool(re.fullmatch(pattern, key)) for key in node) > len(node):
            return name
    return None
