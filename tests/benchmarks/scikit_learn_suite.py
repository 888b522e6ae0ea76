"""Runs the installed scikit-learn's own SVM tests with kernreg's five classes in place of its own.

Some fail by design: see "Every difference" in the manual. Arguments go to pytest.
"""

import os
import sys
from pathlib import Path

import pytest
from sklearn import svm

import kernreg

if __name__ == "__main__":
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
        setattr(svm, name, getattr(kernreg, name))
    folder = Path(svm.__file__).with_name("tests")
    files = [str(folder / name) for name in ("test_svm.py", "test_sparse.py")]
    settings = ["-q", "--tb=line", "-c", os.devnull, "-p", "no:cacheprovider"]
    sys.exit(pytest.main([*files, *settings, f"--rootdir={folder.parent.parent}", *sys.argv[1:]]))
