"""Follows a page of the manual as a reader would.

A block marked `sh` is typed in, one command at a time. If the next block is marked `text`, each of its lines must be a
line of the output, in order. In such a line, `...` stands for any text and spacing does not count. An id that the page
shows stands for the real id that appeared in its place, both in later output and in later commands.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

from brp.core.process import account, this_account
from tests.fixtures.driver import Result
from tests.fixtures.manual import page

COLLEAGUE_UID = 54321
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"[^\n]*<<'EOF'\n.*?\nEOF$|[^\n]+", re.DOTALL | re.MULTILINE)
_ID = re.compile(r"\b(?=\d*[a-f])(?:[0-9a-f]{16}|[0-9a-f]{8})\b")
_ERROR_CODE = re.compile(r"^([A-Z]+(?:_[A-Z]+)+): ", re.MULTILINE)


class Reader:
    """Types commands. `brp` and the flows run in the test's process, which is quick, and anything else runs in bash."""

    def __init__(self, brp):
        self.brp, self.ids = brp, {}
        self.replacements = {}
        """The test's own servers and paths, by the example that a page gives for each."""
        self.programs = {"brp": self._run_brp, "python": self._run_flow}
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ["TMPDIR"] = str(brp.folder)

    def follow(self, name, *, start="", stop=None, instead=None):
        """Follow a page from the heading `start` to the heading `stop`.

        `instead` has each block that a test cannot run, with a function to call in its place, or None.
        """
        text, instead = page(name), dict(instead or {})
        blocks = _BLOCK.findall(text[text.index(start) : text.index(stop) if stop else None])
        assert blocks
        for (language, script), (next_language, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
            if script.strip() in instead:
                assert next_language != "text", f"nothing checks the output of {script}"
                if stand_in := instead.pop(script.strip()):
                    stand_in()
            elif language == "sh":
                self._type(script, shown if next_language == "text" else "")
            else:
                assert language in ("text", "json"), f"nothing runs {script}"
        assert not instead, "the page no longer has these blocks"

    def _type(self, script, shown):
        output = ""
        for command in _COMMAND.findall(script):
            result = self.run(command)
            if expected_error := _ERROR_CODE.search(shown):
                result.failed(expected_error[1])
            else:
                assert result.status == 0, f"{command}\n{result.out}{result.err}"
            output += result.out + result.err
        self._compare(shown, output)

    def run(self, command):
        for example, real in (self.ids | self.replacements).items():
            command = command.replace(example, real)
        program = command.split()[0]
        if program not in self.programs or " | " in command:
            return self._run_in_bash(command)
        command, _, file = command.partition(" > ")
        result = self.programs[program](*shlex.split(os.path.expandvars(command))[1:])
        if file:
            Path(file).write_text(result.out)
            result.out = ""
        return result

    def _run_brp(self, *arguments):
        """Every approval in the manual is a colleague's."""
        with patch("os.getuid", return_value=COLLEAGUE_UID if arguments[0] == "approve" else os.getuid()):
            return self.brp(*arguments)

    def _run_flow(self, option, module, *arguments):
        assert option == "-m"
        with patch.object(sys, "argv", [module, *arguments]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* found in sys.modules")  # Another test may have imported the flow.
            return self.brp._capture(lambda: runpy.run_module(module, run_name="__main__"))

    def _run_in_bash(self, command):
        """Run a command, and keep the variables and the working folder that it leaves."""
        state = self.brp.folder / ".shell-state"
        script = f"{command}\nstatus=$?\nenv -0 > {shlex.quote(str(state))}\nexit $status"
        done = subprocess.run(["bash", "-o", "pipefail", "-c", script], capture_output=True, text=True, timeout=120)
        variables = dict(each.split("=", 1) for each in state.read_text().split("\0") if each)
        os.environ.clear()
        os.environ.update(variables)
        os.chdir(variables["PWD"])
        return Result(done.returncode, done.stdout, done.stderr)

    def _compare(self, shown, output):
        output = output.replace(account(COLLEAGUE_UID), "os:colleague").replace(this_account(), "os:you")
        remaining = iter(" ".join(line.split()) for line in output.splitlines())
        for line in filter(str.strip, shown.splitlines()):
            pattern = re.escape(" ".join(line.split())).replace(r"\.\.\.", ".*")
            pattern = _ID.sub(self._pattern_of_id, pattern)
            match = next(filter(None, (re.fullmatch(pattern, each) for each in remaining)), None)
            assert match, f"The page shows\n{line}\nbut the output is\n{output}"
            self.ids |= {group.removeprefix("id_"): real for group, real in match.groupdict().items()}

    def _pattern_of_id(self, example):
        """Match the real id that an example stands for or, the first time, any id of its length."""
        if example[0] in self.ids:
            return self.ids[example[0]]
        return f"(?P<id_{example[0]}>[0-9a-f]{{{len(example[0])}}})"
