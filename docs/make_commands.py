"""Write commands.md from the parsers, so that the reference cannot drift: ``make docs``."""

from argparse import Action, ArgumentParser
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from kcgraph.cli.main import COMMANDS, add_command

PAGE = Path(__file__).with_name("commands.md")
OWN_GROUPS = ("positional arguments", "options")
INTRODUCTION = (
    "`make docs` makes this page from `--help`. Each command is also [a function](../README.md#python)."
)


def reference() -> str:
    """The page. An argument, or a group of them, that several commands share stands once, at the end."""
    parsers = {name: ArgumentParser(add_help=False) for name in COMMANDS}
    for name, parser in parsers.items():
        add_command(parser, name)
    groups = _shared_groups(parsers.values())
    own = {
        name: [action for action in parser._actions if action.container.title not in groups]
        for name, parser in parsers.items()
    }
    uses = Counter(_line(action) for actions in own.values() for action in actions)
    parts = ["# Commands", INTRODUCTION]
    for name, parser in parsers.items():
        needed = " ".join(_usage(action) for action in own[name] if action.required)
        shared = [
            f"`{one.option_strings[0]}`" for one in own[name] if uses[_line(one)] > 1 and not one.required
        ]
        shared += [_link(group.title) for group in parser._action_groups if group.title in groups]
        also = f" Also takes {', '.join(shared)}." if shared else ""
        lines = "\n".join(line for line in map(_line, own[name]) if uses[line] == 1)
        parts += [f"## {name} {needed}".strip(), f"{_sentence(COMMANDS[name])}.{also}", lines]
    parts += ["## Shared arguments", "\n".join(line for line, count in uses.items() if count > 1)]
    for title, actions in groups.items():
        parts += [f"## {_sentence(title)}", "\n".join(map(_line, actions))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _shared_groups(parsers: Iterable[ArgumentParser]) -> dict[str, list[Action]]:
    """The flags of each group that several commands have, from the command that has the most."""
    found = defaultdict(list)
    for parser in parsers:
        for group in parser._action_groups:
            found[group.title].append(group._group_actions)
    return {
        title: max(uses, key=len)
        for title, uses in found.items()
        if len(uses) > 1 and title not in OWN_GROUPS
    }


def _link(title: str) -> str:
    return f"[{title}](#{title.replace(' ', '-')})"


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _usage(action: Action) -> str:
    value = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
    return " ".join([*action.option_strings[:1], "" if action.nargs == 0 else value]).strip()


def _line(action: Action) -> str:
    return f"- `{_usage(action)}`: {action.help % vars(action)}"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
