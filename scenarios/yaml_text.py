"""YAML text to plain data and back, remembering the line of each key."""

from collections.abc import Callable, Iterable
from functools import partial
from io import StringIO
from itertools import chain
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from auctionlab.common.errors import InputError

LineOf = Callable[[tuple[Any, ...]], int]
"""The line on which a path of keys stands."""
MOST_DEPTH = 32
MOST_REPEATED_VALUES = 1_000_000


class _Oversized(MarkedYAMLError):
    pass


class _BoundedComposer(Composer):
    """Counts nesting and values as aliases would expand them, without expanding any."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._level = self._repeated = 0
        self._extents: dict[Node, tuple[int, int]] = {}
        """The values and the levels in each finished node."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        if isinstance(event, AliasEvent):
            node = super().compose_node(parent, index)
            # An alias inside its own anchor never ends.
            values, levels = self._extents.get(node, (0, MOST_DEPTH + 1))
            self._repeated += values
            self._check(self._level + levels, event)
            return node
        self._check(self._level, event)
        self._level += 1
        node = super().compose_node(parent, index)
        self._level -= 1
        inside = [self._extents[child] for child in _children(node)]
        self._extents[node] = 1 + sum(v for v, _ in inside), max((1 + n for _, n in inside), default=0)
        return node

    def _check(self, depth: int, event: Any) -> None:
        if depth > MOST_DEPTH:
            raise _Oversized(problem=f"nested over {MOST_DEPTH} levels deep", problem_mark=event.start_mark)
        if self._repeated > MOST_REPEATED_VALUES:
            problem = f"aliases repeat over {MOST_REPEATED_VALUES:,} values"
            raise _Oversized(problem=problem, problem_mark=event.start_mark)


def _children(node: Node) -> Iterable[Node]:
    if isinstance(node, MappingNode):
        return chain.from_iterable(node.value)
    return node.value if isinstance(node, SequenceNode) else ()


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    # A name such as 2027-01-02 is text here: no key of a scenario takes a date.
    yaml.constructor.yaml_constructors = yaml.constructor.yaml_constructors | {
        "tag:yaml.org,2002:timestamp": lambda _, node: node.value
    }
    return yaml


def parse(text: str | bytes, origin: str) -> Any:
    """The data in `text`, with no parts shared. `origin` names the text in errors."""
    return parse_with_lines(text, origin)[0]


def parse_with_lines(text: str | bytes, origin: str) -> tuple[Any, LineOf]:
    try:
        yaml = _yaml()
        root = yaml.compose(text)
        return root and unshared(yaml.constructor.construct_document(root)), partial(_line_of, root)
    except MarkedYAMLError as error:
        raise InputError(_describe(error, text, origin)) from None
    except ReaderError as error:
        raise InputError(
            f"{origin}: not readable as text at byte {error.position}. Save it as UTF-8."
        ) from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{origin}: not valid YAML: {error}") from None


def _describe(error: MarkedYAMLError, text: str | bytes, origin: str) -> str:
    line = error.problem_mark.line + 1
    if isinstance(error, _Oversized):
        return f"{origin}:{line}: {error.problem}."
    if isinstance(error, DuplicateKeyError):
        return f"{origin}:{line}: {error.problem.partition(' with value')[0]}. Keep one of the two."
    fix = (
        "Indent with spaces, not tabs." if "'\\t'" in error.problem else "Check indents, colons and brackets."
    )
    if "\N{NO-BREAK SPACE}".encode() in (text.encode() if isinstance(text, str) else text):
        fix = "The text holds no-break spaces, as pasted text can. Replace them with plain ones."
    began = error.context_mark and error.context_mark.line + 1
    context = f" ({error.context}, from line {began})" if began and began != line else ""
    return f"{origin}:{line}: not valid YAML: {error.problem}{context}. {fix}"


def unshared(data: Any) -> Any:
    """A copy in which no list or mapping appears twice, so that changing one key changes no other."""
    if isinstance(data, dict):
        return {key: unshared(value) for key, value in data.items()}
    return [unshared(item) for item in data] if isinstance(data, list | tuple) else data


def _line_of(node: Node | None, keys: tuple[Any, ...]) -> int:
    """The line of the deepest of `keys` that the text spells out, as nested or as dotted keys."""
    line = node.start_mark.line if node else 0
    rest = ".".join(map(str, keys)) + "."
    while isinstance(node, MappingNode | SequenceNode):
        if isinstance(node, MappingNode):
            # Last first, since a mapping's own keys follow those that it merges in.
            children = [(f"{key.value}.", key, value) for key, value in reversed(node.value)]
        else:
            children = [(f"{index}.", item, item) for index, item in enumerate(node.value)]
        found = [
            child for child in children if rest.startswith(child[0]) or (rest and child[0].startswith(rest))
        ]
        if not found:
            break
        name, key, node = max(found, key=lambda child: (rest.startswith(child[0]), len(child[0])))
        line, rest = key.start_mark.line, rest[len(name) :]
    return int(line) + 1


def dump(data: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = None
    yaml.width = 110
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.add_multi_representer(str, lambda writer, text: writer.represent_str(str(text)))
    text = StringIO()
    yaml.dump(unshared(data), text)
    return text.getvalue()
