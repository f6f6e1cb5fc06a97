"""Adam, through PyTorch's functional form.

`torch.optim.Adam` gives the same steps, but its first use imports the compiler, which takes longer
than ten trainings, and its bookkeeping costs as much as a whole epoch on a small graph.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Sequence[Tensor], lr: float, weight_decay: float = 0) -> None:
        self.parameters, self.lr, self.weight_decay = list(parameters), lr, weight_decay
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.counts = [torch.zeros((), device=parameter.device) for parameter in parameters]

    def step(self, loss: Tensor) -> None:
        self.apply(torch.autograd.grad(loss, self.parameters, materialize_grads=True))

    @torch.no_grad()
    def apply(self, gradients: Sequence[Tensor]) -> None:
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
