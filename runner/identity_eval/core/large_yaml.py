"""Parses large YAML files with libyaml.

It is about twenty times as fast as the pure Python parser, and gives the same values.
"""

from typing import Any

import yaml
from ruamel.yaml.resolver import implicit_resolvers


class _Loader(yaml.CSafeLoader):  # type: ignore[misc]
    """Loads YAML 1.2. PyYAML itself follows YAML 1.1, in which `no` is false and 010 is eight."""

    yaml_implicit_resolvers: dict[str, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if (key.tag, key.value) in seen:
                    problem = f'found duplicate key "{key.value}"'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add((key.tag, key.value))
        return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        digits = node.value.replace("_", "")
        return int(digits, 10 if digits.lstrip("+-").isdigit() else 0)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
for _versions, _tag, _pattern, _first_characters in implicit_resolvers:
    if (1, 2) in _versions:
        _Loader.add_implicit_resolver(_tag, _pattern, _first_characters)


class TooManyValuesError(Exception):
    """Raised when a document holds more values than are allowed."""


def load(text: str, most_values: int, most_levels: int) -> Any:
    """Parse a document.

    Its size and depth are checked first, because libyaml would overflow the stack on a very deep one.
    """
    values = depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent)
        if depth > most_levels:
            raise RecursionError
        # Keys are counted too.
        if values > 2 * most_values:
            raise TooManyValuesError
    return yaml.load(text, _Loader)


def compose(text: str) -> Any:
    """Return the nodes of a document, with their positions. `load` must already have accepted it."""
    return yaml.compose(text, _Loader)
