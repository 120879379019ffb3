"""Cells that hold one KC or several."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

import polars as pl

from kcgraph.data.log import KC_SEPARATOR
from kcgraph.wording import listed

_BRACKETED = re.compile(r"(?s)\[([^\[\]]*)\]|\{([^{}]*)\}|c\((.*)\)")
_ENTRY = re.compile(r"""'([^']*)'|"([^"]*)"|([^,\s][^,]*)""")
_RARE_IN_NAMES = (";", "|", "\n", "\uff1b")
_COMMAS = (",", "\uff0c", "\u3001")
_COMMON_IN_NAMES = ("_", " and ", " und ", " et ", " y ", " - ", " ")
_LIST_MARKS = (*_RARE_IN_NAMES, *_COMMAS)
_DOUBLED = ("::", "//", "&&", "##", "__", "--")
_JOINERS = (*_LIST_MARKS, *_DOUBLED, "/", "+", "&", "~", "#", *_COMMON_IN_NAMES)
_MOST_PIECES = 50
_NO_KC = ("N/A", "n/a", "#N/A", "<NA>", "NULL", "\\N")


def kc_lists(cells: pl.Expr) -> pl.Expr:
    """The distinct KCs in each cell, sorted."""
    kc = pl.element().str.strip_chars()
    return cells.str.split(KC_SEPARATOR).list.eval(kc.filter(kc != "")).list.unique().list.sort()


def joined_ids(cells: pl.Expr) -> pl.Expr:
    """Several numeric ids in one cell, such as ``1_13``, with the usual separator between them."""
    several = cells.str.contains(r"^\s*\d+([_;]\d+)+\s*$")
    return pl.when(several).then(cells.str.replace_all("[_;]", KC_SEPARATOR)).otherwise(cells)


def split_cells(cells: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Of some distinct cells, those that list several KCs in another way, written with ``~~``; and notes.

    A cell is split where its parts are KCs themselves. A file that has ``~~`` is taken at its word.
    """
    if any(KC_SEPARATOR in cell for cell in cells):
        return {}, []
    parts = {cell: [""] if cell in _NO_KC else _bracketed(cell) or [cell] for cell in cells}
    kcs = set(chain.from_iterable(parts.values()))
    for joiner in _JOINERS:
        if found := _split_names(kcs, joiner):
            parts = {
                cell: [kc for name in names for kc in found.get(name, [name])]
                for cell, names in parts.items()
            }
            kcs = set(chain.from_iterable(parts.values()))
    notes = []
    if cell := min((cell for cell, names in parts.items() if len(names) > 1), default=None):
        notes.append(f"Cells such as {cell[:60]!r} were read as several KCs: {listed(parts[cell], 4)}.")
    doubtful = [kc for kc in kcs if re.search("[;|]", kc) or kcs & {*re.split(" *(?:,|::) *", kc)} - {kc}]
    if unsure := kcs.intersection(("NA", "nan", "NaN", "None", "none", "null", "-", "?")):
        notes.append(f"These count as KCs: {listed(sorted(unsure))}. For no KC, leave the cell blank.")
    if doubtful:
        notes.append(
            f"These each count as one KC: {listed(sorted(doubtful), 3)}. For several, put ~~ between them."
        )
    return {cell: KC_SEPARATOR.join(names) for cell, names in parts.items() if names != [cell]}, notes


def _bracketed(cell: str) -> list[str]:
    """The entries of a list as JSON, Python or R writes it. An empty list has one blank entry."""
    if not (match := _BRACKETED.fullmatch(cell)):
        return []
    inside = match[match.lastindex or 0]
    if re.fullmatch(r"[\d\s]+", inside):
        return inside.split()
    return ["".join(groups).strip() for groups in _ENTRY.findall(inside)] or [""]


def _split_names(names: set[str], joiner: str) -> dict[str, list[str]]:
    """The names that this joiner splits."""
    pieces = {name: name.split(joiner) for name in names if 0 < name.count(joiner) < _MOST_PIECES}
    parts = {name: [piece.strip() for piece in cut if piece.strip()] for name, cut in pieces.items()}
    known = names | _free_parts(parts.values()) if joiner in _LIST_MARKS else names
    split = {name: runs for name, cut in pieces.items() if (runs := _known_runs(cut, joiner, known))}
    partly_known = {name: cut for name, cut in parts.items() if names.intersection(cut)}
    # Once a mark is seen to join KCs, a part that never stands alone is a KC too.
    if joiner in _RARE_IN_NAMES and (split or partly_known):
        return parts
    if joiner in _DOUBLED:
        # In Algebra::Equations the mark only leads from a topic to its part.
        return parts if 2 * len(split) >= len(parts) else {}
    if joiner in _COMMAS and len(split) > 1:
        # A name that runs on after a comma does so in lower case.
        alike = {
            name: cut for name, cut in partly_known.items() if len({part[0].isupper() for part in cut}) == 1
        }
        return alike | split
    # Of many names, one may be made of two others by chance, as "Area and Perimeter" may.
    return {} if joiner in _COMMON_IN_NAMES and 10 * len(split) < len(names) else split


def _free_parts(lists: Iterable[list[str]]) -> set[str]:
    """The parts that are numbers, or that come with different partners."""
    partners: dict[str, set[str]] = {}
    for parts in lists:
        partners |= {part: partners.get(part, set(parts)).intersection(parts) for part in parts}
    return {part for part, always in partners.items() if len(always) == 1 or part.isdecimal()}


def _known_runs(pieces: list[str], joiner: str, known: set[str]) -> list[str]:
    """The pieces put together into known names, each as short as it can be; nothing if they cannot be."""
    found: dict[int, list[str]] = {0: []}
    for stop in range(1, len(pieces) + 1):
        for start in sorted(found, reverse=True):
            if stop - start < len(pieces) and (name := joiner.join(pieces[start:stop]).strip()) in known:
                found[stop] = [*found[start], name]
                break
    return found.get(len(pieces), [])


def kc_notes(cells: pl.Series, kc_names: Mapping[str, str]) -> list[str]:
    """On KCs that the answers cannot tell apart, and on KCs that may be one."""
    sets = cells.unique().cast(pl.String).str.split(KC_SEPARATOR).to_frame("kc").with_row_index("set")
    kcs = sets.explode("kc").drop_nulls().group_by("kc").agg(pl.col("set").sort()).sort("kc")
    alike = {
        "always tagged together, so no direction between them can be learned": pl.col("set"),
        "the same but for letter case, and count as different KCs": pl.col("kc").str.to_lowercase(),
    }
    notes = []
    for fault, key in alike.items():
        groups = (
            kcs.group_by(key.alias("key"), maintain_order=True).agg("kc").filter(pl.col("kc").list.len() > 1)
        )
        if len(groups):
            shown = ([kc_names.get(kc, kc) for kc in group] for group in groups["kc"].head(3))
            named = "; ".join(listed(group, 4) for group in shown)
            more = f"; and {len(groups) - 3:,} more groups" if len(groups) > 3 else ""
            notes.append(f"These KCs are {fault}: {named}{more}.")
    return notes
