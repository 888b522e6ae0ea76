"""How much more memory this process may take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

# For each version of Linux's control groups: its folder, the files with the limit and the usage,
# and the entries of memory.stat that count cached files, which are dropped on demand.
_VERSION_1 = (
    "sys/fs/cgroup/memory",
    ("memory.limit_in_bytes", "memory.usage_in_bytes"),
    ("total_active_file", "total_inactive_file"),
)
_VERSION_2 = ("sys/fs/cgroup", ("memory.max", "memory.current"), ("active_file", "inactive_file"))


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that are free on the machine, and within the limits of a container or a job."""
    import psutil

    return max(0, min([int(psutil.virtual_memory().available), *_room_in_groups(root)]))


def _room_in_groups(root: Path) -> Iterator[int]:
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # Not Linux.
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, files, cached = _VERSION_1 if controllers else _VERSION_2
        # Every enclosing group's limit holds too, and a container sees its own group at the top.
        own = Path(group.lstrip("/"))
        for folder in (root / mount / each for each in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):  # No such group, or a limit of "max".
                limit, used = (int((folder / name).read_text()) for name in files)
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit - used + sum(int(stat.get(name, 0)) for name in cached)
