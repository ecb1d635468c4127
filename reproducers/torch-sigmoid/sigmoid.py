import torch


class Gate(torch.nn.Linear):
    def forward(self, x):
        return torch.sigmoid(super().forward(x))


model = Gate(8, 8)
