"""Kernels on networkx graphs, whose nodes may have the attribute `label`."""

from collections.abc import Callable

import kernreg


@kernreg.hookimpl
def register_kernels(register: Callable[[str, str], None]) -> None:
    # By path, so that networkx is imported only when one of them is used.
    register("weisfeiler_lehman", "kernreg_graphs.kernels:WeisfeilerLehman")
    register("shortest_path", "kernreg_graphs.kernels:ShortestPath")
