"""The steps of models.py for PyTorch, with its own fused layers and optimizers."""

import numpy as np
import torch
from models import DROPOUT_RATE, ResNet, is_decayed, starting_value
from peers import capture, set_torch_precision
from torch.nn import functional


class TorchTrainer:
    """A model's step; with `graphed`, as one CUDA graph. A weight is made when the network first asks for it."""

    def __init__(self, model, on_gpu, tf32, graphed):
        set_torch_precision(torch, tf32)
        self.model, self.graphed, self.device = model, graphed, "cuda" if on_gpu else "cpu"
        self.is_resnet = isinstance(model, ResNet)
        is_nhwc = self.is_resnet and model.layout == "NHWC"
        self.memory_format = torch.channels_last if is_nhwc else torch.contiguous_format
        self.host_inputs = [torch.from_numpy(each) for each in model.inputs(np.random.RandomState(0))]
        self.inputs = [each.to(self.device, copy=True) for each in self.host_inputs]
        self._start(DROPOUT_RATE)

    def _start(self, dropout_rate):
        self.launch, self.dropout_rate, self.weights, self.statistics = None, dropout_rate, {}, {}
        self.loss()
        self.optimizer = self._make_optimizer()
        if not self.graphed:
            self.launch = self._advance
            return
        starts = {weight: weight.detach().clone() for weight in self.weights.values()}
        self.launch = capture(torch, self._advance, self.optimizer)
        with torch.no_grad():  # the capture's warm-up has trained
            for weight, start in starts.items():
                weight.copy_(start)
                for slot in self.optimizer.state[weight].values():
                    slot.zero_()

    def _make_optimizer(self):
        model = self.model
        decay = model.l2_scale if self.is_resnet else model.weight_decay
        groups = [
            {"params": [each for name, each in self.weights.items() if is_decayed(name)], "weight_decay": decay},
            {"params": [each for name, each in self.weights.items() if not is_decayed(name)], "weight_decay": 0},
        ]
        if self.is_resnet:
            return torch.optim.SGD(groups, model.rate, model.momentum)
        betas = (model.beta1, model.beta2)
        return torch.optim.AdamW(groups, model.rate, betas, model.adam_epsilon, fused=True, capturable=self.graphed)

    def _weight(self, name, *shape):
        """`shape` is TensorFlow's. A kernel comes back in PyTorch's layout."""
        if name not in self.weights:
            value = torch.from_numpy(starting_value(name, shape)).to(self.device)
            if len(shape) == 4:
                value = value.permute(3, 2, 0, 1).clone(memory_format=self.memory_format)
            elif name.endswith("kernel"):
                value = value.T.contiguous()
            self.weights[name] = value.requires_grad_()
        return self.weights[name]

    def _dense(self, x, name, width):
        kernel, bias = self._weight(f"{name}/kernel", x.shape[-1], width), self._weight(f"{name}/bias", width)
        return functional.linear(x, kernel, bias)

    def _gamma_and_beta(self, name, width):
        return self._weight(f"{name}/gamma", width), self._weight(f"{name}/beta", width)

    def _resnet(self, images):
        model = self.model

        def convolve(x, name, filters, window, stride=1):
            kernel = self._weight(f"{name}/kernel", window, window, x.shape[1], filters)
            x = functional.conv2d(x, kernel, None, stride, window // 2)
            if name not in self.statistics:
                self.statistics[name] = x.new_zeros(filters), x.new_ones(filters)
            arrays = *self.statistics[name], *self._gamma_and_beta(f"{name}_norm", filters)
            return functional.batch_norm(x, *arrays, True, 1 - model.average_decay, model.epsilon)

        x = images.permute(0, 3, 1, 2).contiguous(memory_format=self.memory_format)
        x = functional.max_pool2d(convolve(x, "stem", model.width, 7, 2).relu_(), 3, 2, ceil_mode=True)
        for name, width, stride, projects in model.bottlenecks():
            shortcut = convolve(x, f"{name}/shortcut", 4 * width, 1, stride) if projects else x
            x = convolve(x, f"{name}/reduce", width, 1).relu_()
            x = convolve(x, f"{name}/spatial", width, 3, stride).relu_()
            x = convolve(x, f"{name}/expand", 4 * width, 1).add_(shortcut).relu_()
        return self._dense(x.mean((2, 3)), "logits", model.classes)

    def _bert(self, tokens, segments, mask):
        model, dense = self.model, self._dense

        def table(name, count):
            return self._weight(f"{name}/embeddings", count, model.width)

        def dropout(x):
            return functional.dropout(x, self.dropout_rate)

        def layer_norm(x, name):
            return functional.layer_norm(x, [model.width], *self._gamma_and_beta(name, model.width), model.epsilon)

        def attention(x, name):
            parts = (dense(x, f"{name}/{part}", model.width) for part in ("query", "key", "value"))
            by_head = (each.unflatten(2, (model.heads, -1)).transpose(1, 2) for each in parts)
            mixed = functional.scaled_dot_product_attention(*by_head, score_offsets, self.dropout_rate)
            return dense(mixed.transpose(1, 2).flatten(2), f"{name}/mix", model.width)

        score_offsets = model.masked_score * (1 - mask.float())[:, None, None, :]
        x = functional.embedding(tokens, table("words", model.vocabulary))
        x = x + functional.embedding(segments, table("segments", 2))
        x = dropout(layer_norm(x + table("positions", model.positions)[: model.length], "input_norm"))
        for name in (f"layer{number}" for number in range(model.layers)):
            x = layer_norm(x + dropout(attention(x, name)), f"{name}/attention_norm")
            hidden = functional.gelu(dense(x, f"{name}/up", 4 * model.width), approximate="tanh")
            x = layer_norm(x + dropout(dense(hidden, f"{name}/down", model.width)), f"{name}/output_norm")
        return dense(dropout(dense(x[:, 0], "pooler", model.width).tanh()), "logits", model.classes)

    def _loss(self):
        *inputs, labels = self.inputs
        return functional.cross_entropy((self._resnet if self.is_resnet else self._bert)(*inputs), labels.long())

    def _advance(self):
        self.optimizer.zero_grad()
        self._loss().backward()
        if not self.is_resnet:
            torch.nn.utils.clip_grad_norm_(self.weights.values(), self.model.clip_norm)
        self.optimizer.step()

    def step(self):
        for target, source in zip(self.inputs, self.host_inputs, strict=True):
            target.copy_(source, non_blocking=True)
        self.launch()
        if self.device == "cuda":
            torch.cuda.synchronize()

    def reset(self):
        self._start(dropout_rate=0.0)

    def loss(self):
        with torch.no_grad():
            return self._loss().item()
