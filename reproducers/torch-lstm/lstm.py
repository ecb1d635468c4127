import torch


class Steps(torch.nn.LSTM):
    def forward(self, sequence):
        return super().forward(sequence)[0]


model = Steps(8, 8)
