"""What can be checked on every page without running its examples."""

import re
from collections import Counter

import pytest
from typer.main import get_command

from heedful.cli import app
from heedful.tasks.registry import model_named, models
from scripts import write_settings_docs
from tests.docs.pages import PAGES, ROOT, blocks_of, commands_in, prose_of, text_of, words_of

COMMANDS = get_command(app).commands
STAND_INS = {"KEY", "NAME"}


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {anchor + f"-{number}" * bool(number) for anchor, count in counts.items() for number in range(count)}


def options_of(*commands):
    parameters = [parameter for command in commands for parameter in COMMANDS[command].params]
    return {"--help", *(name for parameter in parameters for name in (*parameter.opts, *parameter.secondary_opts))}


def settings_of(model):
    """For a trained model's name, those of any model."""
    kinds = [model] if model in models() else models()
    return {name for kind in kinds for name in model_named(kind).SETTINGS.model_fields}


def keys_set_in(text):
    return set(re.findall(r"--set '?(\w+)=", text)) - STAND_INS


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page):
    for command in (command for block in blocks_of(page, "sh") for command in commands_in(block.text)):
        if "heedful" in (words := words_of(re.sub(r'"\${PORT:=3000}".*', "3000", command))):
            name, *arguments = words[words.index("heedful") + 1 :]
            given = COMMANDS[name].make_context(name, arguments).params
            assert keys_set_in(command) <= settings_of(given.get("model")), command


@pytest.mark.parametrize("page", PAGES)
def test_sentences_name_real_commands_options_and_settings(page):
    prose = " ".join(prose_of(page).split())
    for name, rest in re.findall(r"`heedful (\w+)([^`]*)`", prose):
        assert set(re.findall(r"--[\w-]+", rest)) <= options_of(name), (name, rest)
    assert keys_set_in(prose) <= settings_of(None)


def test_the_index_lists_every_page():
    index = text_of("docs/README.md")
    assert [page for page in PAGES if not page.endswith("README.md") and f"({page[len('docs/') :]})" not in index] == []


def test_every_command_is_documented():
    assert set(re.findall(r"^\| `heedful (\w+)", text_of("docs/reference/commands.md"), re.MULTILINE)) == set(COMMANDS)


def test_the_settings_page_is_up_to_date():
    assert write_settings_docs.PAGE.read_text(encoding="utf-8") == write_settings_docs.page(), "Run `make docs`."
