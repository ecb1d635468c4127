import torch


class OneStep(torch.nn.Module):
    def forward(self, sequence):
        return sequence[0][1].view(1, -1)


model = OneStep()
