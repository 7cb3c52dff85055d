"""The manual's pages and examples. `python -m tests.manual.pages` writes the page of commands."""

import re
from collections import defaultdict
from pathlib import Path

import typer

from surefoot.cli.main import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
COMMANDS_PAGE = DOCS / "reference/commands.md"

_INTRODUCTION = """# Commands

<!-- `python -m tests.manual.pages` writes this page. -->

Commands exit 0 when all went well, 1 after a failed check or a run that did not
[finish](logs.md#endings), and 2 for bad input. `evaluate` exits 0 whatever it finds. Add `--help`
for more. `surefoot --version` prints the release.
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands():
    """By name, such as `policy show`."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        below = getattr(command, "commands", {})
        if not below or command.invoke_without_command:
            found[name] = command
        found |= {f"{name} {step}": each for step, each in below.items()}
    return found


def options_of(command):
    return [each for each in command.params if each.param_type_name == "option"]


def commands_page():
    lines, users = [_INTRODUCTION, "| Command | Does |", "|---|---|"], defaultdict(list)
    for name, command in commands().items():
        arguments = [
            (each.metavar or each.name).upper()
            for each in command.params
            if each not in options_of(command)
        ]
        lines.append(f"| `{' '.join([name, *arguments])}` | {_first_sentence(command.help)} |")
        for option in options_of(command):
            usage = " ".join(filter(None, (max(option.opts, key=len), option.metavar)))
            meaning = re.sub(r"^\[default: (.*)]", r"Default: \1.", _first_sentence(option.help))
            users[usage.replace("|", "\\|"), meaning].append(name.split()[0])
    lines += ["", "## Options", "", "| Option | Commands | Meaning |", "|---|---|---|"]
    for (option, meaning), names in sorted(users.items()):
        lines.append(f"| `{option}` | {', '.join(dict.fromkeys(names))} | {meaning} |")
    return "\n".join(lines) + "\n"


def _first_sentence(text):
    return re.split(r"(?<=\.) ", " ".join(text.split()))[0]


if __name__ == "__main__":
    COMMANDS_PAGE.write_text(commands_page())
