"""Training of a torch network in rounds, with a checkpoint after each.

torch takes seconds to import, so this module and its users are imported lazily.
"""

import io
import math
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from compute.core.chunks import Runner, create_chunk_rng
from compute.core.errors import UntestableError
from compute.neural.device import get_network_device, select_network_device

NetworkWeights = dict[str, np.ndarray]
_WARM_UP_FRACTION = 0.05  # of the steps
_MAX_GRADIENT_NORM = 1.0
_MAX_THREADS = torch.get_num_threads()  # the physical cores, or OMP_NUM_THREADS


def to_device_tensor(values: np.ndarray) -> torch.Tensor:
    """Copy an array to the networks' device, in single precision.

    Args:
        values: Any numeric or Boolean array.
    """
    return torch.from_numpy(np.array(values, np.float32)).to(get_network_device())


def load_weights(network: nn.Module, weights: NetworkWeights) -> nn.Module:
    """Load weights into a network, and return it on the networks' device in evaluation mode.

    Args:
        network: An untrained network of the right architecture.
        weights: The result of `train_network`.

    Raises:
        UntestableError: If the names or shapes in `weights` are not those of `network`.
    """
    try:
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    except RuntimeError:
        raise UntestableError("The weights do not fit the network that they describe.") from None
    return network.to(get_network_device()).eval()


@dataclass(frozen=True)
class LearningRateSchedule:
    """A linear warm-up of Adam's learning rate, and a cosine decay to zero."""

    rounds: int
    steps: int  # in each round
    rate: float  # the peak

    def compute_rate(self, step: int) -> float:
        """Return the learning rate of one step.

        Args:
            step: Counted from 0, across all rounds.
        """
        progress = (step + 0.5) / (self.rounds * self.steps)
        warm_up = min(progress / _WARM_UP_FRACTION, 1)
        return self.rate * warm_up * (1 + math.cos(math.pi * progress)) / 2


def train_network(
    create_network: Callable[[], nn.Module],
    iter_losses: Callable[[nn.Module, np.random.Generator, int], Iterable[torch.Tensor]],
    schedule: LearningRateSchedule,
    *,
    compute_validation_error: Callable[[nn.Module], float] | None = None,
    max_rounds_without_gain: float = math.inf,
    weight_decay: float = 0,
    stage: str,
    seed: int,
    runner: Runner,
) -> NetworkWeights:
    """Train a network with AdamW and gradient clipping.

    Each round has its own random numbers, so a resumed training ends with the same weights as an
    uninterrupted one.

    Args:
        create_network: Returns the untrained network.
        iter_losses: Yields a round's losses, a step at a time, given its generator and index.
        schedule: The rounds, steps and learning rate.
        compute_validation_error: Evaluates the network after each round.
        max_rounds_without_gain: Training stops this many rounds after the least validation error.
        weight_decay: AdamW's decoupled decay.
        stage: Names the checkpoint, and seeds each round together with `seed`.
        seed: Seeds the initial weights and the rounds.
        runner: Supplies the device setting, threads, checkpoints and progress callback.

    Returns:
        The weights after the round with the least validation error, or else after the last round.

    Raises:
        UntestableError: If no round has a finite validation error.
    """
    torch.set_num_threads(min(runner.threads, _MAX_THREADS))
    torch.manual_seed(seed)
    device = select_network_device(runner.device)
    network = create_network().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)

    # The keys are stored in checkpoints: the rounds completed, the least error, and the round
    # and weights that reached it.
    state: dict[str, Any] = {"done": 0, "least": math.inf, "best_round": 0}
    checkpoint = runner.checkpoints.load(stage) if runner.checkpoints else None
    if checkpoint:
        state |= torch.load(io.BytesIO(checkpoint), device, weights_only=True)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimiser"])

    for round_index in range(state["done"], schedule.rounds):
        if round_index - state["best_round"] > max_rounds_without_gain:
            break
        rng = create_chunk_rng(seed, stage, round_index)
        torch.manual_seed(int(rng.integers(1 << 62)))
        losses = iter_losses(network.train(), rng, round_index)
        for step, loss in enumerate(losses, start=round_index * schedule.steps):
            optimizer.param_groups[0]["lr"] = schedule.compute_rate(step)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
            optimizer.step()

        error = float(-round_index)  # without validation, each round beats the previous one
        if compute_validation_error:
            with torch.no_grad():
                error = compute_validation_error(network.eval())
        if error < state["least"]:
            state.update(least=error, best_round=round_index, best=deepcopy(network.state_dict()))
        if runner.checkpoints:
            state.update(network=network.state_dict(), optimiser=optimizer.state_dict())
            buffer = io.BytesIO()
            torch.save(state | {"done": round_index + 1}, buffer)
            runner.checkpoints.save(stage, buffer.getvalue())
        if runner.on_progress:
            runner.on_progress(round_index + 1, schedule.rounds)

    if "best" not in state:
        raise UntestableError(
            "The network's training diverged. Look for extreme values in its input."
        )
    return {name: values.cpu().contiguous().numpy() for name, values in state["best"].items()}
