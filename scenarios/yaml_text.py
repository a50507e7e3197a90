"""YAML text to plain data and back, remembering the line of each key."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from auctionlab.common.errors import InputError

MOST_DEPTH = 32
MOST_VALUES = 1_000_000


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    # A name such as 2027-01-02 is text here: no key of a scenario takes a date.
    yaml.constructor.yaml_constructors = yaml.constructor.yaml_constructors | {
        "tag:yaml.org,2002:timestamp": lambda _, node: node.value
    }
    return yaml


def parse(text: str | bytes, origin: str) -> Any:
    """The data in `text`, with no parts shared. `origin` names the text in errors."""
    try:
        _refuse_oversized(text, origin)
        return unshared(_yaml().load(text))
    except MarkedYAMLError as error:
        raise InputError(_describe(error, text, origin)) from None
    except ReaderError as error:
        raise InputError(
            f"{origin}: not readable as text at byte {error.position}. Save it as UTF-8."
        ) from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{origin}: not valid YAML: {error}") from None


def _describe(error: MarkedYAMLError, text: str | bytes, origin: str) -> str:
    line = error.problem_mark.line + 1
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


def _refuse_oversized(text: str | bytes, origin: str) -> None:
    """Count nesting and values as aliases would expand them, without expanding any."""
    values = 0
    open_collections: list[list[Any]] = []  # anchor, values before it, greatest depth inside
    anchored: dict[str, tuple[int, int]] = {}
    for event in _yaml().parse(text):
        size, height = 0, 0
        if isinstance(event, CollectionStartEvent):
            open_collections.append([event.anchor, values, 0])
            anchored[event.anchor] = (0, MOST_DEPTH + 1)  # an alias inside its own anchor never ends
            size = 1
        elif isinstance(event, CollectionEndEvent):
            anchor, before, inside = open_collections.pop()
            height = inside + 1
            anchored[anchor] = (values - before, height)
        elif isinstance(event, AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
        elif isinstance(event, ScalarEvent):
            size = 1
        values += size
        if open_collections:
            open_collections[-1][2] = max(open_collections[-1][2], height)
        if len(open_collections) + height > MOST_DEPTH:
            raise InputError(f"{origin}:{event.start_mark.line + 1}: nested over {MOST_DEPTH} levels deep.")
        if values > MOST_VALUES:
            raise InputError(f"{origin}:{event.start_mark.line + 1}: holds over {MOST_VALUES:,} values.")


def unshared(data: Any) -> Any:
    """A copy in which no list or mapping appears twice, so that changing one key changes no other."""
    if isinstance(data, dict):
        return {key: unshared(value) for key, value in data.items()}
    return [unshared(item) for item in data] if isinstance(data, list | tuple) else data


def line_of(text: str | bytes, keys: tuple[Any, ...]) -> int:
    """The line of the deepest of `keys` that the text spells out, as nested or as dotted keys."""
    node: Node | None = _yaml().compose(text)
    line = node.start_mark.line if node else 0
    rest = ".".join(map(str, keys)) + "."
    while isinstance(node, MappingNode | SequenceNode):
        if isinstance(node, MappingNode):
            children = [(f"{key.value}.", key, value) for key, value in node.value]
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
