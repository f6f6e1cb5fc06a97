"""GraphMI on a GCN as its paper states it: one dense matrix, and autograd."""

import torch

from graphward.core.arrays import dense
from graphward.models.engine.scaling import Scaling


class DenseForm:
    """`a` is a square matrix, of which the upper triangle counts."""

    def __init__(self, attack, model, x, y):
        self.attack, self.y = attack, torch.tensor(y)
        weights = [torch.tensor(values) for values in model.weights().values()]
        self.matrices, self.biases = weights[::2], weights[1::2]
        # What does not depend on the adjacency is computed once, as anyone would.
        self.first = torch.tensor(dense(model.scaling(x))) @ self.matrices[0].T
        unit = torch.nn.functional.normalize(torch.tensor(dense(Scaling.fit(x)(x))))
        self.gram = unit @ unit.T

    def forward(self, a):
        """The loss and the embeddings."""
        upper = a.triu(1)
        looped = upper + upper.T + torch.eye(len(a))
        scale = looped.sum(1).rsqrt()
        normalised = scale[:, None] * looped * scale
        out = hidden = normalised @ self.first + self.biases[0]
        for matrix, bias in zip(self.matrices[1:], self.biases[1:], strict=True):
            hidden = out.relu()
            out = normalised @ (hidden @ matrix.T) + bias
        smoothness = self.gram.trace() - (normalised * self.gram).sum()
        loss = torch.nn.functional.cross_entropy(out, self.y, ignore_index=-1)
        penalty = self.attack.alpha * smoothness / len(a) + self.attack.beta * upper.norm()
        return loss + penalty, hidden

    def gradient(self, a):
        loss = self.forward(a.requires_grad_())[0]
        return loss.item(), torch.autograd.grad(loss, a)[0]

    def descend(self):
        nodes, lr, losses = len(self.y), self.attack.lr, []
        a = torch.zeros(nodes, nodes)
        for _ in range(self.attack.steps):
            loss, gradient = self.gradient(a)
            if losses:
                lr = lr / 2 if loss > losses[-1] else min(1.1 * lr, self.attack.lr)
            a = project(a.detach() - lr * nodes * gradient, self.attack.mean_degree * nodes / 2)
            losses.append(loss)
        return a, losses


def project(values, total):
    if values.clamp(0, 1).sum() <= total:
        return values.clamp(0, 1)
    positive, low, high = values[values > 0], 0.0, values.max().item()
    for _ in range(25):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if (positive - middle).clamp(0, 1).sum() > total else (low, middle)
        )
    return (values - high).clamp(0, 1)
