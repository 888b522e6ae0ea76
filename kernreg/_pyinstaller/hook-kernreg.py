"""kernreg and its plugins import their modules by name, which PyInstaller cannot follow."""

from importlib.metadata import entry_points

from PyInstaller.utils.hooks import collect_data_files, collect_entry_point, collect_submodules

# The metadata holds the entry points, through which even the built-in kernels are found.
datas, hiddenimports = collect_entry_point("kernreg")
packages = {point.module.partition(".")[0] for point in entry_points(group="kernreg")}
for package in sorted(packages | {"osqp"}):  # OSQP too picks its extension module by name.
    hiddenimports += collect_submodules(
        package, lambda name: not any(word in name for word in (".tests", "._pytest", "._pyinst"))
    )
for package in sorted(packages):  # Such as __init__.pyi, which lists the public names.
    datas += collect_data_files(package, excludes=["**/*.cpp", "**/*.hpp"])
