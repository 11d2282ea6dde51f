"""Many small linear SVMs, solved together in the primal.

Validation needs thousands of them. libsvm takes up to a second for each at the paper's C = 1000
and may not converge; these take a fixed, small number of linear solves at any C.

`signed` is (..., cases, features + 1): each case's features and a 1, times its label of +-1.
`costs` is (..., cases): C for a training case and 0 for a held-out one. Leading axes broadcast.
The result is (..., features + 1), the intercept last and unpenalised.
"""

import numpy as np

from xraycad.errors import SolverError
from xraycad.imaging.grid import Floats

_MAX_STEPS = 200


def squared_hinge_svm(
    signed: Floats, costs: Floats, start: Floats | None = None, scatter: Floats | float = 0
) -> Floats:
    """Minimise |w|²/2 + w @ scatter @ w + sum(cost * slack²), by Newton's method.

    A step that overshoots is halved.
    """
    penalty = np.diag(_penalty(signed)) + 2 * scatter

    def slack_and_loss(weights: Floats) -> tuple[Floats, Floats]:
        slack = np.maximum(1 - np.matvec(signed, weights), 0)
        size = np.vecdot(weights, np.matvec(penalty, weights))
        return slack, size / 2 + (costs * slack**2).sum(axis=-1)

    weights = np.zeros(signed.shape[-1]) if start is None else start
    slack, loss = slack_and_loss(weights)
    for _ in range(_MAX_STEPS):
        case_weights = np.where(slack > 0, 2 * costs, 0)
        step = _solve(signed, case_weights, penalty, np.vecmat(case_weights, signed)) - weights
        for _ in range(30):
            new_slack, new_loss = slack_and_loss(weights + step)
            if not (worse := new_loss > loss * (1 + 1e-9)).any():
                break
            step[worse] /= 2
        settled = np.all(loss - new_loss <= 1e-5 * loss)
        weights, slack, loss = weights + step, new_slack, new_loss
        if settled:
            return weights
    raise SolverError("The SVM did not converge.")


def hinge_svm(signed: Floats, costs: Floats) -> Floats:
    """Minimise |w|²/2 + sum(cost * slack) by a primal-dual interior-point method."""
    penalty = _penalty(signed)
    shape = np.broadcast_shapes(signed.shape[:-1], costs.shape)
    costs = np.broadcast_to(np.maximum(costs, 1e-12 * costs.max()), shape)
    weights = np.zeros((*shape[:-1], signed.shape[-1]))
    # Complementary pairs: the margin's surplus with its multiplier, the slack with its own.
    surplus, slack, alpha, eta = np.ones(shape), np.full(shape, 2.0), costs / 2, costs / 2
    for _ in range(_MAX_STEPS):
        gap = (surplus * alpha + slack * eta).sum(axis=-1, keepdims=True)
        imbalance = np.vecmat(alpha, signed) - penalty * weights
        loss = (np.square(weights) @ penalty / 2 + (costs * slack).sum(axis=-1))[..., None]
        running = (gap > 1e-6 * loss) | (np.abs(imbalance).max(-1, keepdims=True) > 1e-6 * loss)
        if not running.any():
            return weights
        barrier = 0.15 * gap * costs / (2 * costs.sum(axis=-1, keepdims=True))
        case_weights = 1 / (surplus / alpha + slack / eta)
        target = barrier / alpha - surplus - barrier / eta + slack
        right_side = imbalance + np.vecmat(case_weights * target, signed)
        step = _solve(signed, case_weights, np.diag(penalty), right_side)
        d_alpha = case_weights * (target - np.matvec(signed, step))
        d_surplus = (barrier - surplus * d_alpha) / alpha - surplus
        d_slack = (barrier + slack * d_alpha) / eta - slack
        shrink = [-d_surplus / surplus, -d_slack / slack, -d_alpha / alpha, d_alpha / eta]
        length = 1 / np.maximum(1, np.max(shrink, axis=(0, -1))[..., None] / 0.98)
        length = np.where(running, length, 0)
        weights = weights + length * step
        surplus, slack = surplus + length * d_surplus, slack + length * d_slack
        alpha, eta = alpha + length * d_alpha, eta - length * d_alpha
    raise SolverError("The SVM did not converge.")


def _penalty(signed: Floats) -> Floats:
    return np.append(np.ones(signed.shape[-1] - 1), 1e-9)


def _solve(signed: Floats, case_weights: Floats, penalty: Floats, right_side: Floats) -> Floats:
    curvature = signed.mT @ (signed * case_weights[..., None]) + penalty
    return np.asarray(np.linalg.solve(curvature, right_side[..., None])[..., 0])
