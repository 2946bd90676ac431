"""From the nodes that a user names to variables, each with a sensor's name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from urllib.parse import unquote

from asyncua import ua

from gdn.errors import InputError
from gdn.phrases import listing
from gdn.tables import options as limits
from gdn.tables.servers.opcua_session import Session
from gdn.tables.words import clean_text

REFERENCES_A_PAGE = 1000
MOST_NODES = 200_000
OBJECTS = ua.NodeId(ua.Int32(ua.ObjectIds.ObjectsFolder))
SERVER = ua.NodeId(ua.Int32(ua.ObjectIds.Server))
_NOT_CONTENTS = {
    ua.NodeId(getattr(ua.ObjectIds, name))
    for name in ("HasProperty", "HasHistoricalConfiguration", "HasEventSource", "HasNotifier")
}
# The built-in data types from DateTime to DiagnosticInfo, but for LocalizedText and "any".
_NO_READINGS = {ua.NodeId(ua.Int32(number)) for number in range(13, 26) if number not in (21, 24)}


@dataclass(frozen=True)
class Node:
    id: ua.NodeId
    path: tuple[str, ...]  # the browse names that lead to it
    is_variable: bool = False
    above: tuple[ua.NodeId, ...] = ()  # a reference to one of these is a loop


_TOP = Node(OBJECTS, ())


@dataclass(frozen=True)
class Variable:
    id: ua.NodeId
    name: str
    unit: str | None = None
    folder: str | None = None  # the first below the nodes, if it is left out of the name

    def __str__(self) -> str:
        return f"{self.folder}.{self.name}" if self.folder else self.name


def find_variables(
    session: Session, wanted: Sequence[str], split: bool = False
) -> tuple[list[Variable], list[Variable]]:
    """The variables that hold one number or word, and the others.

    A name is the path from the deepest folder that holds all the `wanted` nodes, so it does not
    change with what else the server has. With `split`, it starts one folder lower.
    """
    if not wanted:
        raise InputError(f"give --node with a folder or a variable; {_holds(session, _TOP)}")
    roots = [_by_id(session, text) if _is_id(text) else _by_path(session, text) for text in wanted]
    folders = (root.path[:-1] if root.is_variable else root.path for root in roots)
    depth = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
    nodes, units = _walk(session, roots)
    variables = []
    for node in sorted(nodes, key=lambda node: (node.path, node.id.to_string())):
        path = node.path[depth:]
        folder = path[0] if split and len(path) > 1 else None
        variables.append(
            Variable(node.id, ".".join(path[bool(folder) :]), units.get(node.id), folder)
        )
    taken = Counter((one.folder, one.name) for one in variables)
    variables = [
        replace(one, name=f"{one.name} {one.id.to_string()}")
        if taken[one.folder, one.name] > 1
        else one
        for one in variables
    ]
    scalars = _scalars(session, [one.id for one in variables])
    others = [one for one in variables if one.id not in scalars]
    if not scalars:
        only = f", only {listing(others)}" if others else ""
        raise InputError(f"{listing(wanted)} has no variable with a single number or word{only}")
    return [one for one in variables if one.id in scalars], others


def _is_id(text: str) -> bool:
    return re.match(r"\s*(ns|nsu|[isgb])=", text) is not None


def _by_path(session: Session, text: str) -> Node:
    node, rest = _TOP, re.sub("^Objects(/|$)", "", text.strip("/ "))
    while rest:
        children = _contents(node, _browse(session, [node.id])[0])
        # A browse name may itself have a slash in it.
        found = [one for one in children if f"{rest}/".startswith(f"{one.path[-1]}/")]
        if not found:
            raise InputError(f"has no node {text}; {_holds(session, node)}")
        node = max(found, key=lambda one: len(one.path[-1]))
        if len(same := [one.id.to_string() for one in found if one.path == node.path]) > 1:
            raise InputError(
                f"has several nodes {'/'.join(node.path)}; give one of {listing(same)}"
            )
        rest = rest[len(node.path[-1]) + 1 :]
    return node


def _by_id(session: Session, text: str) -> Node:
    plain = text.strip()
    if found := re.match(r"nsu=([^;]*);(.*)", plain):
        known = session.value(ua.ObjectIds.Server_NamespaceArray) or []
        if (uri := found[1] if found[1] in known else unquote(found[1])) not in known:
            raise InputError(f"has no namespace {uri}, only {listing(known[1:], 8)}")
        plain = f"ns={known.index(uri)};{found[2]}"
    try:
        node = ua.NodeId.from_string(plain)
        ua.ua_binary.nodeid_to_binary(node)
    except Exception:  # asyncua has no one error for a wrong form or a number out of range
        raise InputError(f"{text} is no node id; write one like ns=2;s=Flow or ns=2;i=7") from None
    (kind,) = session.attributes([node], ua.AttributeIds.NodeClass)
    if kind is None:
        raise InputError(f"has no node {text}; {_holds(session, _TOP)}")
    (name,) = session.attributes([node], ua.AttributeIds.BrowseName)
    return _placed(session, Node(node, (_named(name, node),), kind == ua.NodeClass.Variable))


def _placed(session: Session, node: Node) -> Node:
    """The node with its shortest path from Objects, if it has one."""
    level, seen = {node.id: node}, {node.id}
    while level and OBJECTS not in level:
        found = _browse(session, list(level), ua.BrowseDirection.Inverse)
        tops, level = level.values(), {}
        for below, references in zip(tops, found, strict=True):
            for one in references:
                if (parent := _plain(one.NodeId)) not in seen:
                    seen.add(parent)
                    path = (_named(one.BrowseName, parent), *below.path)
                    level[parent] = replace(below, path=path, above=(parent, *below.above))
    return replace(level[OBJECTS], path=level[OBJECTS].path[1:]) if level else node


def _holds(session: Session, node: Node) -> str:
    names = [child.path[-1] for child in _contents(node, _browse(session, [node.id])[0])]
    return f"{'/'.join(node.path) or 'Objects'} holds {listing(names, 8) or 'nothing'}"


def _walk(session: Session, roots: list[Node]) -> tuple[list[Node], dict[ua.NodeId, str]]:
    """The variables at and below the roots, each by its shortest path, and their units."""
    seen: dict[ua.NodeId, Node] = {}
    properties, level = {}, roots
    while level := [node for node in level if seen.setdefault(node.id, node) is node]:
        limits.check_columns(sum(node.is_variable for node in seen.values()))
        if len(seen) > MOST_NODES:
            raise InputError(
                f"has over {MOST_NODES:,} nodes there; give a smaller folder as --node"
            )
        parents, level = level, []
        for node, references in zip(
            parents, _browse(session, [one.id for one in parents]), strict=True
        ):
            level += _contents(node, references)
            for one in references:
                if one.BrowseName.Name == "EngineeringUnits":
                    properties[node.id] = _plain(one.NodeId)
    values = session.attributes(list(properties.values()), ua.AttributeIds.Value)
    units = {
        node: value.DisplayName.Text
        for node, value in zip(properties, values, strict=True)
        if isinstance(value, ua.EUInformation) and value.DisplayName.Text
    }
    return [node for node in seen.values() if node.is_variable], units


def _contents(node: Node, references: list[ua.ReferenceDescription]) -> list[Node]:
    return [
        Node(
            _plain(one.NodeId),
            (*node.path, _named(one.BrowseName, one.NodeId)),
            one.NodeClass == ua.NodeClass.Variable,
            (*node.above, node.id),
        )
        for one in references
        if one.ReferenceTypeId not in _NOT_CONTENTS
        and _plain(one.NodeId) not in (SERVER, *node.above)
        and not (node.id == OBJECTS and one.NodeId.NamespaceIndex == 0)  # the standard's own
    ]


def _browse(
    session: Session,
    nodes: list[ua.NodeId],
    direction: ua.BrowseDirection = ua.BrowseDirection.Forward,
) -> list[list[ua.ReferenceDescription]]:
    """Each node's references within this server, in an order that does not depend on it."""

    async def ask(some: Sequence[ua.NodeId]) -> list[list[ua.ReferenceDescription]]:
        request = ua.BrowseParameters(RequestedMaxReferencesPerNode=REFERENCES_A_PAGE)
        request.View.Timestamp = ua.get_win_epoch()
        request.NodesToBrowse = [
            ua.BrowseDescription(
                NodeId=node,
                BrowseDirection=direction,
                ReferenceTypeId=ua.NodeId(ua.Int32(ua.ObjectIds.HierarchicalReferences)),
                IncludeSubtypes=True,
                NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
                ResultMask=ua.BrowseResultMask.All,
            )
            for node in some
        ]
        return [await whole(result) for result in await session.services.browse(request)]

    async def whole(result: ua.BrowseResult) -> list[ua.ReferenceDescription]:
        found = list(result.References or [])
        while result.ContinuationPoint and len(found) <= MOST_NODES:
            more = ua.BrowseNextParameters(False, [result.ContinuationPoint])
            (result,) = await session.services.browse_next(more)
            found += result.References or []
        result.StatusCode.check()
        found = [one for one in found if not getattr(one.NodeId, "ServerIndex", 0)]
        return sorted(found, key=lambda one: (one.BrowseName.Name or "", one.NodeId.to_string()))

    most = min(session.limits["browse"], session.limits["browse points"], 50)
    return session.in_batches(most, ask, nodes)


def _scalars(session: Session, nodes: list[ua.NodeId]) -> set[ua.NodeId]:
    """Many servers declare any rank or type, so the present value is looked at too."""
    ranks = session.attributes(nodes, ua.AttributeIds.ValueRank)
    types = session.attributes(nodes, ua.AttributeIds.DataType)
    nodes = [
        node
        for node, rank, kind in zip(nodes, ranks, types, strict=True)
        if (rank is None or rank < 0) and kind not in _NO_READINGS
    ]
    values = session.attributes(nodes, ua.AttributeIds.Value)
    return {
        node
        for node, value in zip(nodes, values, strict=True)
        if isinstance(value, int | float | str | ua.LocalizedText | None)
    }


def _plain(node: ua.NodeId) -> ua.NodeId:
    """A reference's expanded id, as one that a request can carry."""
    return ua.NodeId(node.Identifier, node.NamespaceIndex)


def _named(name: ua.QualifiedName, node: ua.NodeId) -> str:
    return clean_text(name.Name or "") or str(node.Identifier)
