"""What a newcomer does, in one new virtual environment outside the checkout."""

from newcomer import Newcomer, assert_backends_agree
from samples import BACKENDS

# A build of one instruction set, with little optimisation. `make installs` builds in full.
QUICK = ["-Ccmake.define.KERNREG_BUILDS=baseline", "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O1"]


def test_from_scaffold_to_a_fit_by_name(tmp_path):
    newcomer = Newcomer(tmp_path)
    newcomer.use(newcomer.wheel(*QUICK))
    newcomer.call("kernreg", "new", "kernel", "cauchy")
    newcomer.install("./kernreg-cauchy")
    output = newcomer.call("pytest", "-v", "kernreg-cauchy")
    for backend in BACKENDS:
        assert f"test_separates_two_circles[{backend}] PASSED" in output
    listed = [line.split()[:3] for line in newcomer.call("kernreg", "plugins").splitlines()]
    assert ["cauchy", "kernreg-cauchy", "0.1.0"] in listed
    assert_backends_agree(newcomer, "--kernel", "cauchy")
