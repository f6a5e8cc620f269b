"""Follows a page's examples as a reader would."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from heedful.cli import app
from tests.docs.pages import blocks_of, commands_in
from tests.service.servers import running

DEFINITION = re.compile(r"\w+(=|\(\))")  # of a shell variable or function
IN_BACKGROUND = re.compile(r" --port .*&$")


def in_shell(script):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment |= {"no_proxy": "127.0.0.1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["bash", "-ec", script], env=environment, start_new_session=True, **pipes) as run:
        try:
            out, errors = run.communicate(timeout=600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode == 0, errors
    return out


def in_process(function, *arguments, **options):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as errors:
        assert not function(*arguments, **options), errors.getvalue()
    return out.getvalue()


class Reader(ExitStack):
    """Works in the current folder. Bash reads every command, but `heedful` runs in this process, to save its imports.

    A service is a process of its own, on a free port in place of 3000, until `kill $!` or until the reader exits.
    """

    definitions = ""

    def serve(self, names):
        client, _ = self.enter_context(running(Path.cwd(), "serve", *names))
        self.definitions += f"PORT={client.base_url.port}\n"

    def type(self, command):
        if DEFINITION.match(command):
            self.definitions += f"{command}\n"
        elif command.startswith("heedful serve"):
            self.serve(IN_BACKGROUND.sub("", command).split()[2:])
        elif command == "kill $!":
            self.close()
        elif command.startswith("heedful "):
            words = in_shell(f"{self.definitions}printf '%s\\0' {command}").split("\0")
            return in_process(app, words[1:-1], standalone_mode=False)
        else:
            return in_shell(self.definitions + command.replace("127.0.0.1:3000", "127.0.0.1:$PORT"))
        return ""

    def follow_block(self, block):
        if block.language == "python":
            return [in_process(exec, block.text, {})]
        return [self.type(command) for command in commands_in(block.text)]

    def follow(self, page):
        """What each command printed."""
        return [out for block in blocks_of(page, "sh", "python") if block.is_run for out in self.follow_block(block)]
