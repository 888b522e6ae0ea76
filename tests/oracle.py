"""The optimality conditions of C-SVC in plain NumPy, to judge kernreg's own certificate by."""

import numpy as np


def dual_objective(K, signs, alpha):
    beta = signs * alpha
    return alpha.sum() - beta @ K @ beta / 2


def kkt_gap(K, signs, alpha, upper):
    score = signs - K @ (signs * alpha)
    rises = np.where(signs > 0, alpha < upper, alpha > 0)
    falls = np.where(signs > 0, alpha > 0, alpha < upper)
    return max(0, score[rises].max(initial=-np.inf) - score[falls].min(initial=np.inf))
