"""The optimiser that the lesion network and the opacity network share."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from xraycad.output import writing

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The share of the highest learning rate at each share of the steps.
_RATES = {0: 0, 0.004: 1, 0.15: 0.65, 1: 0}
_STEPS_PER_REPORT = 100


def add_run_options(
    parser: argparse.ArgumentParser, steps: int, checkpoint: str, out: Path
) -> None:
    """The options for a run's length and its files."""
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument(
        "--checkpoint",
        type=Path,
        default=Path(checkpoint),
        help="an interrupted run continues from this file",
    )
    parser.add_argument("--out", type=Path, default=out)


class Fitting:
    """Muon and AdamW, with a moving average of the weights. It goes on from its checkpoint."""

    def __init__(self, net: nn.Module, steps: int, checkpoint: Path, rate: float) -> None:
        self._net, self._steps, self._checkpoint, self._rate = net, steps, checkpoint, rate
        self._losses: list[Tensor] = []
        self.average = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
        matrices = [p for p in net.parameters() if p.ndim == 2 and len(p) > 8]
        others = [p for p in net.parameters() if p.ndim < 2 or len(p) <= 8]
        self._optimisers = (
            torch.optim.Muon(matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0),
        )
        self._saved: list[Any] = [net, self.average, *self._optimisers]
        if checkpoint.exists():
            for part, state in zip(self._saved, torch.load(checkpoint, DEVICE), strict=True):
                part.load_state_dict(state)
        self.done = int(self.average.n_averaged)

    def step(self, losses: Tensor, weights: tuple[float, ...]) -> None:
        """Lower the weighted sum of the losses."""
        self.done += 1
        self._net.zero_grad()
        (losses @ losses.new_tensor(weights)).backward()
        nn.utils.clip_grad_norm_(self._net.parameters(), 1)
        share = float(np.interp(self.done / self._steps, list(_RATES), list(_RATES.values())))
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._rate * share
            optimiser.step()
        self.average.update_parameters(self._net)
        self._losses.append(losses.detach())
        if self.done % _STEPS_PER_REPORT == 0:
            means = torch.stack(self._losses).mean(0).cpu().numpy().round(3)
            print(f"step {self.done} of {self._steps}:", means, flush=True)
            self._losses.clear()
            with writing(self._checkpoint) as draft, draft.open("wb") as file:
                torch.save([part.state_dict() for part in self._saved], file)
