import torch

model = torch.nn.Tanh()
