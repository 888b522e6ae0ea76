"""Checks the backends against LIBSVM's published results, on data that the user supplies."""

import argparse

from cases import read
from sklearn.preprocessing import MinMaxScaler

import kernreg

# Data, whether it is scaled to [-1, 1], C, gamma, the objective, and correct test rows.
PUBLISHED = [
    ("heart_scale", False, 1, 1 / 13, 100.877288, 234),
    ("svmguide1", False, 1, 1 / 4, 1061.5289, 2677),
    ("svmguide1", True, 1, 1 / 4, 507.307, 3846),
    ("svmguide1", True, 2, 2, None, 3875),
    ("svmguide3", True, 128, 1 / 8, None, 36),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    folder = parser.parse_args().data
    matches = []
    for name, scaled, C, gamma, objective, correct in PUBLISHED:
        X, y = read(folder, name)
        is_heart = name == "heart_scale"
        X_test, y_test = (X, y) if is_heart else read(folder, f"{name}_test")
        if scaled:
            scaler = MinMaxScaler((-1, 1)).fit(X)
            X, X_test = scaler.transform(X), scaler.transform(X_test)
        for solver in ("smo", "osqp", "cvxopt") if is_heart else ("smo",):
            model = kernreg.SVC(C=C, gamma=gamma, solver=solver, tol=1e-6).fit(X, y)
            ours, hits = model.certificate_.objective, int((model.predict(X_test) == y_test).sum())
            # A borderline test row may fall on either side.
            matches.append(abs(ours / (objective or ours) - 1) <= 1e-6 and abs(hits - correct) <= 1)
            print(
                f"{name}, {solver}: objective {ours:.6f} (published {objective}), {hits} correct "
                f"({correct}), {len(model.support_)} support vectors, "
                f"{(model.alpha_ == C).sum()} at the bound: {'ok' if matches[-1] else 'DIFFERS'}"
            )
    raise SystemExit(not all(matches))


if __name__ == "__main__":
    main()
