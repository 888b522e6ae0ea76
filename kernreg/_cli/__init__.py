"""The `kernreg` command.

`app` declares the commands and `flags` their shared flags. Both import nothing heavy, so that
`--help` is quick; each command's work is in a module that is imported when it runs.
"""

import io
import sys
import traceback
from collections.abc import Sequence

from kernreg._base.errors import KernregError
from kernreg._cli import terminal
from kernreg._cli.app import app

MISTAKE, FAULT = 2, 3


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code. Whatever goes wrong ends in one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack the letters of a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with terminal.collecting_notes():
            app(arguments, prog_name="kernreg")
    except SystemExit as end:
        if isinstance(end.code, int | None):
            return end.code or 0
        terminal.fail(f"A plugin ended the program: {end.code}")
        return FAULT
    except KernregError as error:
        terminal.fail(terminal.explained(error))
        return MISTAKE
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        terminal.fail(f"{where}{error.strerror or error}.")
        return MISTAKE
    except MemoryError:
        terminal.fail("Out of memory. Use fewer rows or columns, --solver smo, or --rank.")
        return MISTAKE
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        terminal.fail(
            f"Unexpected {type(error).__name__} in {place.filename}, line {place.lineno}: "
            f"{str(error).strip().rstrip('.')}. This is a fault in kernreg or in a plugin."
        )
        return FAULT
    return 0
