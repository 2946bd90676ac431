"""gdn beside other detectors on the same data."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch
from pyod.models.ts_lstm import LSTMAD
from sklearn.ensemble import IsolationForest
from torch_geometric.nn import GATConv

from benchmarks.datasets import read_frame
from benchmarks.measuring import best_of, digits, gdn, python, readings, write_readings
from gdn import Detector

HEADER = ("Job", "Peer", "gdn", "Peer's", "gdn is faster by")
EPOCHS, WINDOW = 30, 5
Row = tuple[str, str, str, str, str]


def compare(data: Path | None) -> Iterator[Row]:
    """`data` is the accuracy benchmark's folder; without it, a plant of the same size stands in."""
    yield from _detecting(51, neighbours=15, dimensions=64, gated=True)
    yield from _detecting(51, neighbours=15, dimensions=64, gated=False)
    yield from _detecting(127, neighbours=30, dimensions=128, gated=True)
    yield _fitting(readings(0, 47_000, 51, gated=True))
    if data is None:
        yield from _whole_job("19 × 8,640", readings(0, 8640, 19), readings(8640, 4320, 19))
    else:
        train, test = (read_frame(data / f"asd/omi-1/{part}.parquet") for part in ("train", "test"))
        yield from _whole_job("`asd/omi-1`", train, test.drop(columns="label"))
    yield _starting()


def _detect(detector: Detector, data: pd.DataFrame) -> None:
    result = detector.detect(data)
    _ = result.scores, result.sensor_scores, result.expected, result.incidents


def _detecting(sensors: int, neighbours: int, dimensions: int, gated: bool) -> Iterator[Row]:
    history, data = readings(0, 20_000, sensors, gated), readings(20_000, 200_000, sensors, gated)
    detector = Detector(device="cpu").fit(history)
    moving = (detector.sensor_info_["attention"] == "dynamic").sum()
    ours = len(data) / best_of(5, _detect, detector, data)
    shape = {"neighbours": neighbours, "dimensions": dimensions}
    paper = Detector(network="paper", epochs=1, device="cpu", **shape).fit(history)
    forest, some = IsolationForest(random_state=0).fit(history), data[:20_000]
    rates = {
        "One `GATConv`, forward pass": _gat_rate(sensors, neighbours, dimensions),
        '`network="paper"`': len(some) / best_of(3, _detect, paper, some),
        "Isolation forest": len(data) / best_of(3, forest.decision_function, data),
    }
    for peer, rate in rates.items():
        job = f"`detect`, {sensors} sensors, {moving} with moving attention, rows a second"
        yield job, peer, digits(ours), digits(rate), digits(ours / rate)


@torch.no_grad()
def _gat_rate(sensors: int, neighbours: int, dimensions: int) -> float:
    """Rows a second at the best batch size, with the edge list built beforehand."""
    layer, rates = GATConv(WINDOW, dimensions).eval(), []
    sources = torch.rand(sensors, sensors).topk(neighbours).indices.flatten()
    edges = torch.stack([sources, torch.arange(sensors).repeat_interleave(neighbours)])
    for batch in (4, 8, 16, 32, 64, 128, 256):
        batched = torch.cat([edges + sensors * row for row in range(batch)], dim=1)
        rates.append(batch / best_of(10, layer, torch.randn(sensors * batch, WINDOW), batched))
    return max(rates)


def _fitting(history: pd.DataFrame) -> Row:
    ours = best_of(3, Detector(device="cpu").fit, history)
    one, two = (
        best_of(1, Detector(network="paper", epochs=epochs, device="cpu").fit, history)
        for epochs in (1, 2)
    )
    theirs = one + (EPOCHS - 1) * (two - one)
    peer = f'`network="paper"`, {EPOCHS} epochs (one timed, and multiplied)'
    return "`fit`, 51 × 47,000, seconds", peer, digits(ours), digits(theirs), digits(theirs / ours)


def _whole_job(name: str, train: pd.DataFrame, test: pd.DataFrame) -> Iterator[Row]:
    ours = best_of(3, lambda: _detect(Detector(device="cpu").fit(train), test))
    paper = Detector(network="paper", epochs=EPOCHS, patience=EPOCHS, device="cpu")
    peers = {
        f'`network="paper"`, {EPOCHS} epochs': lambda: _detect(paper.fit(train), test),
        "PyOD's `LSTMAD`": lambda: (
            LSTMAD().fit(train.to_numpy()).decision_function(test.to_numpy())
        ),
        "Isolation forest": lambda: IsolationForest().fit(train).decision_function(test),
    }
    for peer, work in peers.items():
        theirs = best_of(1, work)
        job = f"`fit` and `detect`, {name}, seconds"
        yield job, peer, digits(ours), digits(theirs), digits(theirs / ours)


def _starting() -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        model, data, out = (Path(scratch, name) for name in ("m.gdn", "d.csv", "s.csv"))
        Detector().fit(readings(0, 10_000, 51)).save(model)
        write_readings(data, 10_000, 1000, 51)
        ours = min(gdn("score", model, data, "--out", out)[0] for _ in range(5))
    theirs = min(python("-c", "import torch, pandas")[0] for _ in range(5))
    job, peer = "`gdn score`, 1,000 rows, whole process, seconds", "`import torch, pandas`"
    return job, peer, digits(ours), digits(theirs), digits(theirs / ours)
