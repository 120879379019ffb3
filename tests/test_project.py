"""The docs' examples run, and imports run one way."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kcgraph
from docs import make_commands
from kcgraph.cli.main import COMMANDS, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = (
    "errors progress wording arrays files swap data workers simulator optimizer kt graphs evidence diagnosis "
    "prompts agents naming inference report run review experiments planning student api cli"
)


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    kcgraph.simulate(folder / "course", students=300, answers=200)
    kcgraph.learn(folder / "course/log.csv", folder / "run")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, workplace, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workplace, tmp_path / "copy"))
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for line in re.findall(r"^kcgraph .*", code.replace("\\\n", ""), re.M) * (language == "sh"):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_command_reference_is_current():
    assert make_commands.PAGE.read_text(encoding="utf-8") == make_commands.reference(), "Run: make docs"


def layer(module):
    layers = LAYERS.split()
    return min(layers.index(name) for name in layers if f"{module}.".startswith(f"kcgraph.{name}."))


def test_imports_run_one_way():
    upward = []
    for path in ROOT.glob("kcgraph/**/[!_]*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kcgraph."):
                upward += [(module, node.module)] * (layer(node.module) > layer(module))
    assert upward == []


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from kcgraph.cli.main import build_parser; "
        "build_parser().format_help(); "
        "print(sorted({'numpy', 'polars', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_each_command_is_a_public_function():
    assert all(callable(getattr(kcgraph, name)) for name in COMMANDS)
