"""A message must never send a user to an option that doesn't exist."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

from typer.main import get_command

import iris_calib as ic
from iris_calib._utils.options import option
from iris_calib.cli.app import app


def flags_in_messages():
    for path in Path(ic.__file__).parent.rglob("*.py"):
        if "options import" not in (source := path.read_text()):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "option":
                yield from re.findall(r"(?<=['\"])--[a-z-]+", ast.unparse(node))


def test_each_option_in_a_message_exists_on_the_command_line_and_in_python():
    commands = get_command(app).commands.values()
    real = {name for c in commands for p in c.params for name in (*p.opts, *p.secondary_opts)}
    calls = filter(inspect.isfunction, (getattr(ic, name) for name in ic.__all__))
    keywords = {name for call in calls for name in inspect.signature(call).parameters}
    flags = set(flags_in_messages())
    assert len(flags) > 30
    assert flags <= real
    spelled = {re.search(r"Python, (?:ic\.)?(\w+)", option(flag))[1] for flag in flags}
    assert spelled <= keywords | set(ic.__all__)


def test_every_flag_is_read_by_its_command_or_taken_by_the_call():
    """`Inputs.call` goes by name, so a renamed argument would leave its flag without effect."""
    commands = get_command(app).commands
    of_inputs = {p.name for p in commands["measure"].params} | {"json", "against_scores_from"}
    for name, command in commands.items():
        body = inspect.getsource(command.callback).partition(") -> None:")[2]
        calls = [getattr(ic, call) for call in re.findall(r"call\(\s*ic\.(\w+)", body)]
        taken = {keyword for call in calls for keyword in inspect.signature(call).parameters}
        read = set(re.findall(r"(?<![\w-])\w+", body.split('"""')[2]))
        assert {p.name for p in command.params} <= of_inputs | taken | read, name


def test_ctrl_c_during_the_first_imports_prints_nothing():
    program = (
        "import sys\n"
        "def press(event, about):\n"
        "    if event == 'import' and about[0] == 'typer': raise KeyboardInterrupt\n"
        "sys.addaudithook(press)\n"
        "from iris_calib.__main__ import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")


def test_help_does_not_wait_for_the_numerical_libraries():
    program = (
        "import sys; sys.modules.update(numpy=None, pandas=None, pyarrow=None); "
        "from iris_calib.cli import main; main()"
    )
    for words in ("--version", "--help", "tune --help"):
        done = subprocess.run([sys.executable, "-c", program, *words.split()], capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
