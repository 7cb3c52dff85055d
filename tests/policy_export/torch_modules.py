"""Ways in which trainers' TorchScript exports keep state of their own."""

import torch
from torch import nn


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(135, 16), nn.ELU(), nn.Linear(16, 12))
        self.history = torch.zeros(1, 3, 45)


class Reassigned(Base):
    """As CTS does, with a result that nests a None."""

    def forward(self, x):
        self.history = torch.cat([self.history[:, 1:], x.unsqueeze(1)], dim=1)
        return self.net(self.history.flatten(1)), (None, x)


class ShiftedInPlace(Base):
    def forward(self, x):
        self.history[:, :-1] = self.history[:, 1:].clone()
        self.history[:, -1] = x
        return self.net(self.history.flatten(1))


class FilledAtFirst(Base):
    def __init__(self):
        super().__init__()
        self.first = True

    def forward(self, x):
        if self.first:
            self.history = x.unsqueeze(1).repeat(1, 3, 1)
            self.first = False
        self.history = torch.cat([self.history[:, 1:], x.unsqueeze(1)], dim=1)
        return {"actions": self.net(self.history.flatten(1))}


class Counting(Base):
    def __init__(self):
        super().__init__()
        self.ticks = 0

    def forward(self, x):
        self.ticks += 1
        return x[:, :12] * torch.sin(torch.tensor(self.ticks * 0.1))


class Filtered(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("smoothed", torch.ones(1, 12))

    def forward(self, x):
        self.smoothed.copy_(0.5 * self.smoothed + x[:, :12])
        return self.smoothed


class Recurrent(nn.Module):
    """As legged_gym does, and saved after it has run."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.memory = nn.LSTM(45, 12)
        self.register_buffer("hidden_state", torch.rand(1, 1, 12))
        self.register_buffer("cell_state", torch.rand(1, 1, 12))

    def forward(self, x):
        out, (h, c) = self.memory(x.unsqueeze(0), (self.hidden_state, self.cell_state))
        self.hidden_state[:] = h
        self.cell_state[:] = c
        return out.squeeze(0)

    @torch.jit.export
    def reset_memory(self):
        self.hidden_state[:] = 0.0
        self.cell_state[:] = 0.0


class Sampling(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.encoder, self.actor = nn.Linear(45, 4), nn.Linear(49, 12)

    def forward(self, x):
        mean = self.encoder(x)
        return self.actor(torch.cat([x, mean + torch.randn_like(mean)], 1))


STATEFUL = {
    "reassigned": Reassigned,
    "shifted in place": ShiftedInPlace,
    "filled at first": FilledAtFirst,
    "counting": Counting,
    "in a submodule": lambda: nn.Sequential(nn.Tanh(), Filtered()),
    "recurrent": Recurrent,
}
