import torch

model = torch.nn.ZeroPad2d((0, 1, 0, 1))
