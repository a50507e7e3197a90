"""Controllers that move a log multiplier until a relative error averages 0."""

from typing import Protocol

import numpy as np

from auctionlab.common.arrays import Array, kernel

LARGEST_STEP = 0.25
_CALM_GAIN, _URGENT_GAIN = 0.05, 0.3
_MEMORY = 0.15


class Controller(Protocol):
    def step(self, error: Array) -> Array:
        """The change of each log multiplier."""


class Descent:
    """Gradient steps that are long while an error persists, and short while it is mostly noise."""

    def __init__(self, count: int, speed: float) -> None:
        self.speed = speed
        self.mean = np.zeros(count)
        self.mean_square = np.zeros(count)

    def step(self, error: Array) -> Array:
        return _descend(error, self.mean, self.mean_square, self.speed)


@kernel
def _descend(error: Array, mean: Array, mean_square: Array, speed: float) -> Array:
    step = np.empty(len(error))
    for i in range(len(error)):
        # The gain rests on past errors alone: one that knew this error would bias a skewed average.
        persistence = mean[i] ** 2 / mean_square[i] if mean_square[i] > 0 else 0.0
        noise = mean_square[i] - mean[i] ** 2
        gain = _CALM_GAIN / (1 + 6 * noise) + _URGENT_GAIN * max(0.0, persistence - 0.4)
        step[i] = min(max(speed * gain * error[i], -LARGEST_STEP), LARGEST_STEP)
        bounded = min(max(error[i], -4.0), 4.0)
        mean[i] += _MEMORY * (bounded - mean[i])
        mean_square[i] += _MEMORY * (bounded**2 - mean_square[i])
    return step


class PidControl:
    """A PID controller in its incremental form, on a lightly smoothed error."""

    def __init__(self, count: int, proportional: float, integral: float, derivative: float) -> None:
        self.gains = (proportional, integral, derivative)
        self.smoothed = np.zeros(count)
        self.slope = np.zeros(count)
        self.noise = np.zeros(count)

    def step(self, error: Array) -> Array:
        proportional, integral, derivative = self.gains
        surprise = error.clip(-4, 4) - self.smoothed
        slope = 0.5 * surprise
        step = proportional * slope + integral * error + derivative * (slope - self.slope)
        step /= 1 + 3 * self.noise
        self.smoothed += slope
        self.slope = slope
        self.noise += _MEMORY * (surprise**2 - self.noise)
        return step.clip(-LARGEST_STEP, LARGEST_STEP)
