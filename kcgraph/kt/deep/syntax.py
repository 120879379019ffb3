"""Source code as paths through its syntax tree (code2vec, Alon et al. 2019)."""

from collections.abc import Iterator, Sequence
from functools import cache
from zlib import crc32

import numpy as np
import tree_sitter_java
import tree_sitter_python
from tree_sitter import Language, Node, Parser

from kcgraph.arrays import Ints

BUCKETS = 4096
"""Tokens and paths are hashed, so there is no vocabulary."""
MAX_PATHS = 128

_GRAMMARS = {"java": tree_sitter_java.language, "python": tree_sitter_python.language}
_NEIGHBOURS = 3
_MAX_PATH_NODES = 9
_PUNCTUATION = frozenset("(){}[];,:.")
_LANGUAGE_SAMPLE = 100


@cache
def _grammar(language: str) -> Language:
    return Language(_GRAMMARS[language]())


def _parse(code: str, language: str) -> Node:
    """The root of the tree. What does not parse becomes ``ERROR`` nodes, and the rest keeps its shape."""
    return Parser(_grammar(language)).parse(code.encode(errors="replace")).root_node


def detect_language(submissions: Sequence[str]) -> str:
    """``java`` or ``python``: the one in which a sample of the submissions has the fewest syntax errors."""
    sample = submissions[:: max(len(submissions) // _LANGUAGE_SAMPLE, 1)]

    def errors(language: str) -> int:
        return sum(
            node.is_error or node.is_missing for code in sample for node in _nodes(_parse(code, language))
        )

    return min(_GRAMMARS, key=errors)


def _nodes(root: Node) -> Iterator[Node]:
    """Every node in source order, without recursion: students' code can nest very deep."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting.extend(reversed(node.children))


def syntax_paths(code: str, language: str) -> list[tuple[str, str, str]]:
    """``(token, node types on the way, token)`` between each token and the next few."""
    leaves = []
    waiting: list[tuple[Node, ...]] = [(_parse(code, language),)]
    while waiting:
        line = waiting.pop()
        node = line[0]
        waiting.extend((child, *line[:_MAX_PATH_NODES]) for child in reversed(node.children))
        if not node.children and node.text and node.type not in _PUNCTUATION and "comment" not in node.type:
            leaves.append((node.text.decode(errors="replace"), [n.id for n in line], [n.type for n in line]))

    paths = []
    for index, (start, up_ids, up_types) in enumerate(leaves):
        for end, down_ids, down_types in leaves[index + 1 : index + 1 + _NEIGHBOURS]:
            top = next((node_id for node_id in up_ids if node_id in down_ids), None)
            if top is not None:
                way = [*up_types[: up_ids.index(top) + 1], "/", *down_types[: down_ids.index(top)][::-1]]
                paths.append((start, " ".join(way), end))
    return paths


def hashed_paths(code: str, language: str) -> Ints:
    """(paths, 3) The buckets of up to ``MAX_PATHS`` paths, spread evenly over the code."""
    paths = syntax_paths(code, language)
    chosen = np.linspace(0, len(paths) - 1, min(len(paths), MAX_PATHS), dtype=int)
    buckets = [crc32(part.encode()) % BUCKETS for index in chosen for part in paths[index]]
    return np.array(buckets, np.int16).reshape(-1, 3)
