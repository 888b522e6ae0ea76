"""Compiled code on disk is reused, and is never stale, damaged or a reason to fail."""

import gc
import importlib
import multiprocessing
import os
import subprocess
import sys
import threading
import time

import numba
import pytest

from kernreg._base import code_cache
from kernreg._base.foreign import compiler_lock
from kernreg._base.jit import jit

SOURCES = {
    "caller": "from kernreg._base.jit import jit\nfrom callee import scaled\n"
    "@jit\ndef answer(x):\n    return scaled(x) + 1\n",
    "callee": "from kernreg._base.jit import helper\nfrom constants import FACTOR\n"
    "@helper\ndef scaled(x):\n    return FACTOR * x\n",
    "constants": "FACTOR = 2\n",
}


class Install:
    """A small package of compiled code, which is imported afresh for each call."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        for name, source in SOURCES.items():
            (folder / f"{name}.py").write_text(source)

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def run(self):
        """The answer for 10, and whether it had to be compiled."""
        code_cache._file_digest.cache_clear()
        answer = importlib.import_module("caller").answer
        try:
            return answer(10), bool(answer.stats.cache_misses)
        finally:
            for name in SOURCES:
                del sys.modules[name]


@pytest.fixture
def install(tmp_path, monkeypatch):
    install = Install(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(code_cache, "PACKAGE", tmp_path)
    monkeypatch.setattr(code_cache, "folders", lambda: [install.cache])
    assert install.run() == (21, True)
    return install


def test_code_is_compiled_again_only_when_its_sources_change(install):
    (install.folder / "unrelated.py").write_text("FACTOR = 7\n")
    assert install.run() == (21, False)
    install.edit("callee", "FACTOR * x", "FACTOR + x")
    assert install.run() == (13, True)
    install.edit("constants", "2", "5")
    assert install.run() == (16, True)


def test_another_processor_or_setting_has_code_of_its_own(install, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(code_cache, "processor", lambda context: ("another",))
        assert install.run() == (21, True)
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "BOUNDSCHECK", 1)
        assert install.run() == (21, True)
    assert install.run() == (21, False)


def test_a_damaged_file_is_replaced(install):
    (file,) = install.cache.iterdir()
    whole = file.read_bytes()
    one_bit_off = whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]
    for damaged in (b"", whole[:999], one_bit_off):
        file.write_bytes(damaged)
        assert install.run() == (21, True)
    assert install.run() == (21, False)


def test_a_folder_that_cannot_be_written_to_is_passed_over(install, monkeypatch):
    blocked = install.folder / "caller.py" / "cache"
    monkeypatch.setattr(code_cache, "folders", lambda: [blocked])
    assert install.run() == (21, True)
    monkeypatch.setattr(code_cache, "folders", lambda: [blocked, install.folder / "second"])
    assert [install.run(), install.run()] == [(21, True), (21, False)]


def compile_something():
    sys.exit(jit(lambda x: x + 1, on_disk=False)(2))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_during_a_compilation_can_compile():
    began = threading.Event()

    def compile_slowly():
        with compiler_lock:
            began.set()
            time.sleep(0.2)

    threading.Thread(target=compile_slowly).start()
    began.wait()
    child = multiprocessing.get_context("fork").Process(target=compile_something, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 3


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=240
    )


def test_the_first_compilations_of_two_threads_do_not_deadlock():
    # The order that hung: a formula holds the compiler's lock while a loop is being declared.
    code = """
import threading, time, numba
from kernreg._base.foreign import compiler_lock
from kernreg._base.jit import callback, jit
with compiler_lock:
    threading.Thread(target=jit, args=(lambda x: x, False), daemon=True).start()
    time.sleep(0.2)
    print(callback(lambda x: x + 1, numba.intp(numba.intp), False).ctypes(2))
"""
    assert python(code).stdout == "3\n"


def test_code_that_cannot_be_stored_still_runs(tmp_path):
    code = "import kernreg; print(kernreg.get_kernel('rbf', gamma=1)([[0]], [[1]]).round(4))"
    assert python(code, NUMBA_OPT="0", NUMBA_CACHE_DIR=str(tmp_path)).stdout == "[[0.3679]]\n"


def test_a_disabled_compiler_is_named_as_the_cause():
    code = """
import kernreg
for kernel in ("rbf", "linear", "laplacian", "precomputed"):
    try:
        kernreg.SVC(kernel=kernel).fit([[2, 1], [1, 2]], [0, 1])
    except kernreg.KernregError as error:
        print(str(error).split(",")[0])
"""
    assert python(code, NUMBA_DISABLE_JIT="1").stdout == "NUMBA_DISABLE_JIT is set\n" * 4


@pytest.mark.parametrize("enabled", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(enabled):
    try:
        (gc.enable if enabled else gc.disable)()
        assert jit(lambda x: x + 1, on_disk=False)(1) == 2
        with pytest.raises(numba.TypingError):
            jit(lambda x: x.missing, on_disk=False)(1)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
