import os
import subprocess
import sys

import pytest
from model_files.kinds import VERSION_1

from kernreg import InputError
from kernreg._base.atomic import replacing


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.krm"


# Saves a model, and waits for ever once the first array has reached the disk.
STALLED_WRITER = """
import sys, numpy, kernreg
write = numpy.lib.format.write_array
def stall(member, *arguments, **options):
    write(member, numpy.zeros(10**5))
    print("writing", flush=True)
    sys.stdin.read()
numpy.lib.format.write_array = stall
kernreg.save(kernreg.load(sys.argv[1]), sys.argv[2])
"""


def test_a_process_killed_while_it_writes_leaves_the_old_file_whole(path):
    old = (VERSION_1 / "svr.krm").read_bytes()
    path.write_bytes(old)
    command = [sys.executable, "-c", STALLED_WRITER, VERSION_1 / "no_support.krm", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        writer.kill()
    (draft,) = path.parent.glob(".*.part")
    assert draft.stat().st_size > 0
    assert path.read_bytes() == old


def test_an_interruption_leaves_nothing_behind(path):
    with pytest.raises(KeyboardInterrupt), replacing(path):
        raise KeyboardInterrupt
    assert not list(path.parent.iterdir())


def test_links_and_permissions_are_kept(path):
    path.write_bytes(b"old")
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o640)


def test_a_pipe_is_written_to_and_not_replaced(path):
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(path) as file:
            file.write(b"rows")
        assert reader.read() == b"rows"
    assert path.is_fifo()


@pytest.mark.parametrize("name", ["missing/model", "", "x" * 300])
def test_a_path_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InputError, match=r"Cannot write .*folder"), replacing(tmp_path / name):
        pass


def test_an_open_stream_is_appended_to(path):
    path.write_bytes(b"old ")
    with path.open("ab") as stream, replacing(f"/dev/fd/{stream.fileno()}") as file:
        file.write(b"new")
    assert path.read_bytes() == b"old new"


def test_standard_output_is_appended_to_under_any_name(path, capfd):
    path.symlink_to("/dev/stdout")
    os.write(1, b"old")
    for name in ("/dev/stdout", path):
        with replacing(name) as file:
            file.write(b" new")
    assert capfd.readouterr().out == "old new new"
