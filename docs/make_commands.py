"""Write commands.md from the parsers, so that the reference cannot drift: ``make docs``."""

from argparse import SUPPRESS, Action, ArgumentParser
from collections import Counter
from pathlib import Path

from kcgraph.cli.main import COMMANDS, add_command

PAGE = Path(__file__).with_name("commands.md")
OWN_GROUPS = ("positional arguments", "options")


def reference() -> str:
    """The page. A group of flags that several commands share stands once, at the end."""
    parsers = {name: ArgumentParser(add_help=False) for name in COMMANDS}
    for name, parser in parsers.items():
        add_command(parser, name)
    uses = Counter(group.title for parser in parsers.values() for group in parser._action_groups)
    shared: dict[str, list[Action]] = {}
    parts = ["# Commands", "This page is made from `--help` by `make docs`."]
    for name, parser in parsers.items():
        groups = [g for g in parser._action_groups if g.title not in OWN_GROUPS and uses[g.title] > 1]
        for group in groups:
            shared[group.title] = max(shared.get(group.title, []), group._group_actions, key=len)
        own = [action for action in parser._actions if not any(action in g._group_actions for g in groups)]
        links = ", ".join(f"[{group.title}](#{group.title.replace(' ', '-')})" for group in groups)
        parts += [
            f"## {name}",
            f"{_sentence(COMMANDS[name])}.{f' Also: {links}.' * bool(links)}",
            _lines(own),
        ]
    for title, actions in shared.items():
        parts += [f"## {_sentence(title)}", _lines(actions)]
    return "\n\n".join(parts) + "\n"


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _lines(actions: list[Action]) -> str:
    def line(action: Action) -> str:
        value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
        usage = " ".join([*action.option_strings[:1], value]).strip()
        return f"- `{usage}`: {(action.help or '') % vars(action)}"

    return "\n".join(line(action) for action in actions if action.help != SUPPRESS)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
