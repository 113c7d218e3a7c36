"""Four of real_models.py's steps in eager PyTorch, at `--size 1`. Their weights differ, so they have no check value."""

import itertools

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def conv(inputs, width, window, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, width, window, stride, window // 2, bias=False), nn.BatchNorm2d(width))


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.skip = nn.Identity() if inputs == 4 * width else conv(inputs, 4 * width, 1, stride)
        parts = conv(inputs, width, 1), nn.ReLU(), conv(width, width, 3, stride), nn.ReLU(), conv(width, 4 * width, 1)
        self.path = nn.Sequential(*parts)

    def forward(self, x):
        return F.relu(self.skip(x) + self.path(x))


def resnet50():
    layers, inputs = [conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 2 if block == 0 and width > 64 else 1))
            inputs = 4 * width
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 1000)
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def images(rows, side):
    return torch.randn(rows, 3, side, side).to(memory_format=torch.channels_last)


def training(optimizer, loss, clipped=None):
    def step():
        optimizer.zero_grad()
        loss().backward()
        if clipped:
            nn.utils.clip_grad_norm_(clipped.parameters(), 1.0)
        optimizer.step()

    return step


def resnet50_train():
    net, x, y = resnet50(), images(8, 128), torch.randint(1000, [8])
    return training(torch.optim.SGD(net.parameters(), 1e-3, 0.9), lambda: F.cross_entropy(net(x), y))


def resnet50_infer():
    net, x = resnet50().eval(), images(1, 224)
    return torch.inference_mode()(lambda: net(x))


def bert_train():
    layers = [nn.TransformerEncoderLayer(768, 12, 3072, 0.1, "gelu", batch_first=True) for _ in range(4)]
    net = nn.Sequential(nn.Embedding(30522, 768), nn.LayerNorm(768), *layers, nn.Linear(768, 2))
    ids, y = torch.randint(30522, [8, 128]), torch.randint(2, [8])
    optimizer = torch.optim.Adam(net.parameters(), 2e-5, fused=True)
    return training(optimizer, lambda: F.cross_entropy(net[-1](net[:-1](ids)[:, 0]), y), net)


def gru_lengths():
    net = nn.ModuleList([nn.Embedding(10000, 128), nn.GRU(128, 128), nn.Linear(128, 20)])
    batches = itertools.cycle([torch.randint(10000, [n, 32]) for n in np.random.RandomState(0).randint(10, 120, 300)])

    def loss():
        ids = next(batches)
        return F.cross_entropy(net[2](net[1](net[0](ids))[0]).flatten(0, 1), ids.flatten() % 20)

    return training(torch.optim.Adam(net.parameters(), fused=True), loss)


TORCH_MODELS = {each.__name__: each for each in (resnet50_train, resnet50_infer, bert_train, gru_lengths)}
