import psutil
import pytest

from kernreg._base.memory import available_memory

V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"


def version_2(folder, limit, used, cached=0):
    stat = f"anon 1\nactive_file {cached}\ninactive_file {cached}\n"
    files = {"max": limit, "current": used, "stat": stat}
    return {f"{folder}/memory.{name}": text for name, text in files.items()}


def version_1(folder, limit, used):
    files = {"limit_in_bytes": limit, "usage_in_bytes": used, "stat": "total_inactive_file 50\n"}
    return {f"{folder}/memory.{name}": text for name, text in files.items()}


def machine(root, groups, files):
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}".strip() + "\n")
    return root


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", version_2(V2, 1000, 700), 300),
        ("0::/", version_2(V2, 1000, 700, cached=100), 500),
        ("0::/", version_2(V2, 1000, 1001), 0),
        ("0::/job/a", version_2(f"{V2}/job", 900, 500) | version_2(f"{V2}/job/a", "max", 9), 400),
        ("4:memory:/docker/abc\n3:cpu:/\n0::/", version_1(V1, 1000, 700), 350),
        ("4:cpu,memory:/job", version_1(f"{V1}/job", 800, 700) | version_1(V1, 2**63, 900), 150),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, files, expected):
    assert available_memory(machine(tmp_path, groups, files)) == expected


def test_without_a_limit_it_is_the_machines(tmp_path):
    roots = [tmp_path / "not linux", machine(tmp_path, "0::/", version_2(V2, "max", 700))]
    for root in roots:
        assert available_memory(root) == pytest.approx(psutil.virtual_memory().available, rel=0.5)
