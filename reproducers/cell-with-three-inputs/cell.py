import torch
from torch.nn.functional import linear


class Cell(torch.nn.Module):
    def __init__(self):
        super().__init__()
        for gate in "ifgo":
            for kind, shape in (("x", (8, 8)), ("h", (8, 8)), ("b", (8,))):
                self.register_parameter(kind + gate, torch.nn.Parameter(torch.zeros(shape)))

    def gate(self, name, x, hidden):
        bias = getattr(self, "b" + name)
        return linear(x, getattr(self, "x" + name), bias) + linear(hidden, getattr(self, "h" + name), bias)

    def forward(self, x, hidden, memory):
        x, hidden, memory = x.view(1, -1), hidden.view(1, -1), memory.view(1, -1)
        i, f, g, o = (self.gate(name, x, hidden) for name in "ifgo")
        return o.view(1, 1, -1), (o * (f * memory + i * g)).view(1, 1, -1), memory.view(1, 1, -1)


model = Cell()
