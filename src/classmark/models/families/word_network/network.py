"""The torch module: convolutions, a recurrent layer or both, then a readout and a linear head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from classmark.features.word_vectors.lexicon import Lexicon


@dataclass(frozen=True)
class NetworkConfig:
    """The settings that determine the architecture. The defaults omit the respective layer."""

    readout: str
    dense: int
    dropout: float
    word_dropout: float
    max_words: int
    """The `flatten` readout has weights for each position up to this length."""
    widths: tuple[int, ...] = ()
    filters: int = 0
    pool: int = 1
    recurrence: str = ""
    units: int = 0


class WordNetwork(nn.Module):
    """A classifier over word vectors. Every layer is causal, so trailing padding has no effect."""

    vector_indices: torch.Tensor
    tree_indices: torch.Tensor
    tree_vectors: torch.Tensor
    vector_scales: torch.Tensor
    """A constant factor for each word vector."""

    def __init__(
        self, config: NetworkConfig, lexicon: Lexicon, vector_count: int, class_count: int
    ) -> None:
        """Build the layers of `config` over the first `vector_count` vectors of `lexicon`."""
        super().__init__()
        self.config = config
        vectors = torch.tensor(lexicon.vectors[:vector_count])
        self.embedding = nn.Embedding.from_pretrained(vectors, freeze=False, padding_idx=0)
        self.register_buffer("vector_scales", torch.ones(vector_count, 1))
        self.register_buffer("vector_indices", torch.tensor(lexicon.rows))
        self.register_buffer("tree_indices", torch.tensor(lexicon.tree_rows))
        self.register_buffer("tree_vectors", torch.tensor(lexicon.trees / np.float32(127)))
        state_size = vectors.shape[1] + lexicon.trees.shape[1]
        convolutions = (nn.Conv1d(state_size, config.filters, width) for width in config.widths)
        self.convolutions = nn.ModuleList(convolutions)
        state_size = config.filters * len(config.widths) or state_size
        self.recurrent = None
        if config.recurrence:
            layer_class = nn.LSTM if config.recurrence == "lstm" else nn.RNN
            self.recurrent = layer_class(state_size, config.units, batch_first=True)
            state_size = config.units
        position_count = -(-config.max_words // config.pool)
        readout_size = state_size * {"flatten": position_count, "both": 2}.get(config.readout, 1)
        layer_sizes = [readout_size, *filter(None, [config.dense]), class_count]
        self.head = nn.ModuleList(map(nn.Linear, layer_sizes, layer_sizes[1:]))

    def forward(self, entries: torch.Tensor, token_mask: torch.Tensor) -> torch.Tensor:
        """Return the logits of a batch of lexicon `entries`; `token_mask` is false for padding."""
        config, indices = self.config, self.vector_indices[entries]
        states = self.embedding(indices)
        states = states * self.vector_scales[indices].to(states.dtype)
        if self.tree_vectors.shape[1]:
            tree_vectors = self.tree_vectors[self.tree_indices[entries]]
            states = torch.cat((states, tree_vectors.to(states.dtype)), 2)
        mask = token_mask[..., None].to(states.dtype)
        if self.training and config.word_dropout:
            states = states * functional.dropout(mask, config.word_dropout)
        if config.widths:
            feature_maps = [_apply_convolution(states, layer) for layer in self.convolutions]
            states = torch.cat(feature_maps, 2).relu()
        if config.pool > 1:
            states = functional.max_pool1d((states * mask).mT, config.pool, ceil_mode=True).mT
            mask = mask[:, :: config.pool]
        if self.recurrent:
            states = self.recurrent(states)[0]
        pooled = functional.dropout(self._pool_states(states, mask), config.dropout, self.training)
        layer = self.head[0]
        assert isinstance(layer, nn.Linear)
        outputs = functional.linear(pooled, layer.weight[:, : pooled.shape[1]], layer.bias)
        return self.head[1](outputs.relu()) if config.dense else outputs

    def _pool_states(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Reduce `states` to one vector per text, as `config.readout` specifies."""
        readout, pooled = self.config.readout, []
        if readout == "flatten":
            return (states * mask).flatten(1)
        if readout in ("max", "both"):
            pooled.append((states + 2 * (mask - 1) if self.recurrent else states * mask).amax(1))
        if readout in ("mean", "both"):
            pooled.append((mask.mT @ states)[:, 0] / mask.sum(1))
        return torch.cat(pooled, 1)


def _apply_convolution(states: torch.Tensor, layer: nn.Module) -> torch.Tensor:
    """Apply `layer` causally as one matrix product, which on a CPU is faster than calling it."""
    assert isinstance(layer, nn.Conv1d)
    (width,), length = layer.kernel_size, states.shape[1]
    padded_states = functional.pad(states, (0, 0, width - 1, 0))
    windows = torch.cat([padded_states[:, start : start + length] for start in range(width)], 2)
    return functional.linear(windows, layer.weight.mT.flatten(1), layer.bias)
