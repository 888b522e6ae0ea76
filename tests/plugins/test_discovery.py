"""The rules of discovery, with packages that pip has really installed."""

import os
import subprocess
import sys
import textwrap
import zipfile
from dataclasses import dataclass

import pytest
from samples import gaussian_gram, noisy_plane
from sklearn.model_selection import GridSearchCV

import kernreg
from kernreg.testing import registered


def plugin(name, target="Mine", hook="register_kernels", first="", decorator="@kernreg.hookimpl"):
    return textwrap.dedent(f"""
        import kernreg
        {first}
        class Mine(kernreg.Kernel): ...
        {decorator}
        def {hook}(register):
            register({name!r}, {target})
    """)


PLUGINS = {
    "sound": plugin("sound"),
    "raising": plugin("raising", first="raise RuntimeError('no licence file')"),
    "exiting": plugin("exiting", first="raise SystemExit(3)"),
    "misspelt": plugin("misspelt", hook="register_kernel"),
    "undecorated": plugin("undecorated", decorator=""),
    "needy": plugin("needy", first="import absent_library"),
    "lazy": plugin("lazy", target="'absent_library:Mine'"),
    "halfway": plugin("halfway") + "    raise KeyError('second thoughts')\n",
    "impostor": plugin("impostor", target="dict"),
    "left": plugin("twin"),
    "right": plugin("twin"),
    "usurper": plugin("rbf"),
    "curious": plugin("curious", first="BASE = kernreg.get_kernel('rbf')"),
}


def write_wheel(folder, name, source):
    module, info = f"kernreg_{name}", f"kernreg_{name}-1.0.dist-info"
    files = {
        f"{module}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: kernreg-{name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[kernreg]\n{name} = {module}\n",
        f"{info}/RECORD": "",
    }
    path = folder / f"{module}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for inside, text in files.items():
            wheel.writestr(inside, text)
    return path


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs code in a new process that has all the plugins, and returns what it printed."""
    folder = tmp_path_factory.mktemp("plugins")
    wheels = [write_wheel(folder, *item) for item in PLUGINS.items()]
    install = ["install", "--quiet", "--no-deps", "--no-index", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, *wheels], check=True)

    paths = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))

    def run(code):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env=os.environ | {"PYTHONPATH": paths},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def outcomes(python):
    """What each name leads to: the module of its class, or the error."""
    names = [*PLUGINS, "twin", "kernreg-left:twin", "Kernreg_Right:twin", "suond", "rbf"]
    names += ["kernreg-usurper:rbf", "kernreg-svm:rbf"]
    printed = python(f"""
        import kernreg
        for name in {names}:
            try:
                print(name, type(kernreg.get_kernel(name)).__module__)
            except kernreg.PluginError as error:
                print(name, "ImportError" * isinstance(error, ImportError), error)
    """)
    return dict(line.split(maxsplit=1) for line in printed.splitlines())


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("sound", "kernreg_sound"),
        ("curious", "kernreg_curious"),
        ("kernreg-left:twin", "kernreg_left"),
        ("Kernreg_Right:twin", "kernreg_right"),
        ("rbf", "kernreg._kernels.radial"),
        ("kernreg-svm:rbf", "kernreg._kernels.radial"),
        ("kernreg-usurper:rbf", "kernreg_usurper"),
    ],
)
def test_broken_and_rival_plugins_harm_no_other(outcomes, name, module):
    assert outcomes[name] == module


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("raising", ["kernreg-raising, which is broken", "RuntimeError: no licence file"]),
        ("exiting", ["is broken", "SystemExit"]),
        ("halfway", ["is broken", "second thoughts"]),
        ("misspelt", ["no hook 'register_kernel'", "Did you mean 'register_kernels'"]),
        ("undecorated", ["@kernreg.hookimpl"]),
        ("needy", ["ImportError", "needs the module 'absent_library'"]),
        ("lazy", ["ImportError", "needs the module 'absent_library'"]),
        ("impostor", ["must be a subclass of kernreg.Kernel"]),
        ("twin", ["claimed more than once", "'kernreg-left:twin' or 'kernreg-right:twin'"]),
        ("suond", ["Unknown kernel 'suond'. Did you mean 'sound'"]),
    ],
)
def test_each_fault_has_its_own_message(outcomes, name, parts):
    for part in parts:
        assert part in outcomes[name]


def test_failures_are_warned_about_once_and_listed_names_are_usable(python):
    names, *warned = python("""
        import warnings, kernreg
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            kernreg.list_solvers()
            print(*kernreg.list_kernels())
        for each in caught:
            print(each.category.__name__, str(each.message).split("'")[1])
    """).splitlines()
    broken = ["exiting", "halfway", "misspelt", "needy", "raising", "undecorated"]
    assert warned == [f"PluginWarning {name}" for name in broken]
    assert {"sound", "rbf", "kernreg-left:twin", "kernreg-usurper:rbf"} <= set(names.split())
    assert not {"twin", *broken} & set(names.split())


def test_a_plugin_whose_import_starts_discovery_is_found(python):
    code = "import kernreg_curious, kernreg; print(kernreg.get_kernel('curious'))"
    assert python(code) == "Mine()\n"


def test_nothing_is_loaded_before_it_is_needed(python):
    on_import, on_look_up = python("""
        import sys, kernreg
        print(*sys.modules)
        kernreg.get_solver("cvxopt"), kernreg.get_solver("osqp")
        print(*sys.modules)
    """).splitlines()
    assert not {"numpy", "sklearn", "numba", "pluggy", "kernreg_sound"} & set(on_import.split())
    assert not {"cvxopt", "osqp", "sklearn"} & set(on_look_up.split())
    assert "kernreg_sound" in on_look_up.split()


def test_notebook_kernel_works_in_a_parallel_search():
    @dataclass
    class Notebook(kernreg.Kernel):
        width: float = 1.0

        def gram(self, X, Z):
            return gaussian_gram(X, Z, self.width)

    def scores(kernel, grid, n_jobs):
        search = GridSearchCV(kernreg.SVC(kernel=kernel), grid, n_jobs=n_jobs, error_score="raise")
        return list(search.fit(*noisy_plane()).cv_results_["mean_test_score"])

    with registered(kernels={"notebook": Notebook}):
        found = scores("notebook", {"kernel_params": [{"width": 0.1}, {"width": 50}]}, 2)
    assert found == scores("rbf", {"gamma": [0.1, 50]}, 1)
    assert found[0] > found[1]


class First(kernreg.Solver): ...


class Second(kernreg.Solver): ...


def test_temporary_names_are_put_back_even_after_an_error():
    with registered(solvers={"mine": First}):
        with pytest.raises(KeyError), registered(solvers={"mine": Second}):
            raise KeyError(kernreg.get_solver("mine"))
        assert type(kernreg.get_solver("mine")) is First
        kernreg.register_solver("mine", Second)
        assert type(kernreg.get_solver("local:mine")) is Second
        assert kernreg.SVC().fit(*noisy_plane()).solver_ == "smo"
    assert "mine" not in kernreg.list_solvers()


@pytest.mark.parametrize(
    ("name", "cls", "message"),
    [
        ("smo", First, "reserved"),
        ("auto", First, "reserved"),
        ("a:b", First, "made of letters"),
        ("mine", First(), "must be a subclass"),
    ],
)
def test_bad_registration_is_refused(name, cls, message):
    with pytest.raises(kernreg.PluginError, match=message):
        kernreg.register_solver(name, cls)
