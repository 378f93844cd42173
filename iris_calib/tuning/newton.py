"""Minimising within bounds by damped Newton steps.

scipy's bounded methods either ignore the curvature, which costs ten times the steps here, or stay
strictly inside the bounds, and a useless rule's weight has to reach exactly 0.
"""

from collections.abc import Callable

import numpy as np

STEPS = 40
RETRIES = 10


def minimise(
    loss: Callable[[np.ndarray], float],
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    bounds: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """`derivatives` gives the gradient and a positive semi-definite stand-in for the Hessian."""
    low, high = bounds
    x = np.clip(start, low, high)
    best, damping = loss(x), 0.03
    for _ in range(STEPS):
        gradient, curvature = derivatives(x)
        (free,) = (((x > low) & (gradient > 0)) | ((x < high) & (gradient < 0))).nonzero()
        curvature = curvature[free[:, None], free]
        for retry in range(RETRIES):  # noqa: B007
            damped = curvature + np.diag(damping * curvature.diagonal() + 1e-9)
            moved = x.copy()
            moved[free] += _step(damped, gradient[free], (low - x)[free], (high - x)[free])
            moved = moved.clip(low, high)
            if (reached := loss(moved)) < best:
                break
            damping *= 8
        else:
            return x
        gain, x, best = best - reached, moved, reached
        if retry == 0:  # Only a step that wasn't held back shows that little is left to gain.
            if gain < tolerance:
                break
            damping = max(damping / 3, 1e-6)
    return x


def _step(
    curvature: np.ndarray, gradient: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Newton's step. Where it crosses a bound it stops there, and the rest is solved again."""
    step = np.linalg.solve(curvature, -gradient)
    stopped = (step < low) | (step > high)
    if stopped.any():
        step, rest = step.clip(low, high), ~stopped
        rows = curvature[rest]
        remaining = gradient[rest] + rows.compress(stopped, axis=1) @ step[stopped]
        step[rest] = np.linalg.solve(rows.compress(rest, axis=1), -remaining)
    return step
