"""Trains a small character model on a text file (by default, the licence) with our LSTM inside PyTorch.

python examples/character_model.py [FILE] [--steps N] [--pytorch] [--autocast]
"""

import argparse
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from kernels.lstm.torch import LSTM

WINDOW, BATCH, UNITS = 50, 32, 128


def train(text: bytes, lstm_class: type, autocast: bool = False) -> Iterator[float]:
    """Yields the loss of each step."""
    torch.manual_seed(0)
    embed, lstm, predict = torch.nn.Embedding(256, 32), lstm_class(32, UNITS, 2), torch.nn.Linear(UNITS, 256)
    optimizer = torch.optim.Adam(torch.nn.ModuleList([embed, lstm, predict]).parameters(), lr=0.01)
    characters = torch.tensor(list(text))
    while True:
        windows = characters[torch.arange(WINDOW + 1)[:, None] + torch.randint(len(text) - WINDOW, (BATCH,))]
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            outputs, _ = lstm(embed(windows[:-1]))
            loss = torch.nn.functional.cross_entropy(predict(outputs).flatten(0, 1), windows[1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).parent.parent / "LICENSE")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--pytorch", action="store_true", help="use torch.nn.LSTM instead")
    parser.add_argument("--autocast", action="store_true", help="take the products in bfloat16")
    args = parser.parse_args()
    text = args.file.read_bytes()
    if len(text) <= WINDOW:
        parser.error(f"{args.file} must be longer than {WINDOW} bytes")

    start = time.perf_counter()
    losses = itertools.islice(train(text, torch.nn.LSTM if args.pytorch else LSTM, args.autocast), args.steps)
    for step, loss in enumerate(losses, 1):
        if step % 20 == 0 or step == args.steps:
            print(f"step {step:4}  loss {loss:.3f}  {time.perf_counter() - start:5.1f} s")


if __name__ == "__main__":
    main()
