"""Fits the LSTM autoencoder. Only this needs PyTorch."""

import numpy as np
import torch
from torch import nn

from scoring.ml.anomaly.detectors import Lstm
from scoring.ml.core.arrays import Floats
from scoring.ml.core.perceptron import Layer

HIDDEN = 32
BATCH = 64
EPOCHS = 15
MAX_STEPS = 1_500


class Network(nn.Module):  # type: ignore[misc]
    """It takes and gives windows by step, row and feature."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.encoder = nn.LSTM(features, HIDDEN)
        self.decoder = nn.LSTM(HIDDEN, HIDDEN)
        self.output = nn.Linear(HIDDEN, features)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        _, (code, _) = self.encoder(windows)
        return self.output(self.decoder(code.expand(len(windows), -1, -1))[0])

    def export(self) -> Lstm:
        arrays = {name: value.double().numpy() for name, value in self.state_dict().items()}

        def recurrent(name: str) -> Layer:
            weights = np.hstack([arrays[f"{name}.weight_ih_l0"], arrays[f"{name}.weight_hh_l0"]])
            return Layer(weights.T, arrays[f"{name}.bias_ih_l0"] + arrays[f"{name}.bias_hh_l0"])

        output = Layer(arrays["output.weight"].T, arrays["output.bias"])
        return Lstm(recurrent("encoder"), recurrent("decoder"), output)


def fit_lstm(windows: Floats, seed: int) -> Network:
    torch.manual_seed(seed)
    examples = torch.tensor(windows, dtype=torch.float32)
    network = Network(windows.shape[2])
    optimiser = torch.optim.Adam(network.parameters(), lr=5e-3)
    for _ in range(min(EPOCHS * windows.shape[1] // BATCH, MAX_STEPS)):
        batch = examples[:, torch.randint(windows.shape[1], (BATCH,))]
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(network(batch), batch))
        optimiser.step()
    return network
