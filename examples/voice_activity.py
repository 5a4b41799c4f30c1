"""Finds speech in a stream with the pretrained Silero VAD, whose LSTM runs one frozen `step` a frame.

pip install silero-vad onnx onnxruntime
python examples/voice_activity.py [FILE.wav] [--precision int8]

The file must be 16-bit mono at 16 kHz; without one, a few vowels are synthesised. Each frame's answer is
compared with that of the model's own ONNX file in ONNX Runtime.
"""

import argparse
import importlib.metadata
import itertools
import sys
import wave
from collections.abc import Iterable, Iterator

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from kernels.lstm import LSTM

MODEL = str(
    importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_op15.onnx")
)
RATE, HOP, CONTEXT = 16_000, 512, 64
TOLERANCES = {"float32": 1e-4, "bfloat16": 0.02, "int8": 0.05}


def frames_of(audio: np.ndarray) -> np.ndarray:
    """Each has HOP new samples, after the last CONTEXT of the one before."""
    return sliding_window_view(np.pad(audio, (CONTEXT, -len(audio) % HOP)), CONTEXT + HOP)[::HOP]


def ours(frames: Iterable[np.ndarray], precision: str = "float32") -> Iterator[float]:
    """The probability of speech in each frame. NumPy runs the layers before and after the LSTM."""
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(MODEL).graph.initializer}
    names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    lstm = LSTM.from_torch({f"{name}_l0": weights[f"model.decoder.rnn.{name}"] for name in names})
    frozen, state = lstm.freeze(precision), None
    for frame in frames:
        y, state = frozen.step(encode(frame, weights), state)
        logit = np.maximum(y, 0) @ weights["model.decoder.decoder.2.weight"][0, :, 0]
        yield (1 / (1 + np.exp(-logit - weights["model.decoder.decoder.2.bias"]))).item()


def encode(frame: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    """A spectrogram, which four convolutions reduce to [1, 128]."""

    def convolve(x: np.ndarray, kernel: np.ndarray, stride: int) -> np.ndarray:
        return np.tensordot(
            sliding_window_view(x, kernel.shape[2], axis=0)[::stride], kernel, ((1, 2), (1, 2))
        )

    padded = np.pad(frame, (0, CONTEXT), mode="reflect")[:, None]
    x = np.hypot(*np.hsplit(convolve(padded, weights["model.stft.forward_basis_buffer"], 128), 2))
    for layer, stride in enumerate([1, 2, 2, 1]):
        kernel, bias = (weights[f"model.encoder.{layer}.reparam_conv.{name}"] for name in ("weight", "bias"))
        x = np.maximum(convolve(np.pad(x, [(1, 1), (0, 0)]), kernel, stride) + bias, 0)
    return x


def published(frames: Iterable[np.ndarray]) -> Iterator[float]:
    session, state = onnxruntime.InferenceSession(MODEL), np.zeros((2, 1, 128), np.float32)
    for frame in frames:
        probability, state = session.run(None, {"input": frame[None], "state": state, "sr": np.array(RATE)})
        yield probability.item()


def vowels() -> np.ndarray:
    """A second of quiet on either side of five syllables: a falling pitch's harmonics, shaped by formants."""
    t = np.arange(RATE * 3 // 10) / RATE
    pitch, harmonics = 140 - 100 * t, np.arange(1, 30)[:, None]
    waves = np.sin(2 * np.pi * harmonics * np.cumsum(pitch) / RATE) / harmonics
    syllables = []
    for formants in [(730, 1090), (270, 2290), (570, 840), (530, 1840), (300, 870)]:
        gains = sum(1 / (1 + ((harmonics * pitch - formant) / 90) ** 2) for formant in (*formants, 2600))
        syllables.append((gains * waves).sum(axis=0) * np.sin(np.pi * t / 0.3) ** 0.5)
    audio = np.pad(0.5 * np.concatenate(syllables), RATE)
    return (audio + np.random.default_rng(0).normal(0, 0.002, len(audio))).astype(np.float32)


def read_wave(path: str) -> np.ndarray:
    with wave.open(path) as file:
        if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
            raise ValueError("it must be 16-bit mono at 16 kHz")
        if not file.getnframes():
            raise ValueError("it has no samples")
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--precision", choices=TOLERANCES, default="float32")
    args = parser.parse_args()
    path = args.file
    try:
        frames = frames_of(read_wave(path) if path else vowels())
    except (OSError, EOFError, ValueError, wave.Error) as error:
        parser.error(f"cannot use {path}: {error}")
    probabilities = np.fromiter(ours(frames, args.precision), float)
    for is_speech, run in itertools.groupby(range(len(frames)), lambda index: probabilities[index] > 0.5):
        if is_speech and (indices := list(run)):
            print(f"speech from {indices[0] * HOP / RATE:.2f} s to {(indices[-1] + 1) * HOP / RATE:.2f} s")
    difference = np.abs(probabilities - np.fromiter(published(frames), float)).max()
    print(f"over {len(frames)} frames, the largest difference from ONNX Runtime is {difference:.1e}")
    sys.exit(not difference <= TOLERANCES[args.precision])


if __name__ == "__main__":
    main()
