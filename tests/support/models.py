"""Models with random weights, whose answers do not hang on the shipped ones."""

import numpy as np

from srmgap.geometry import CHANNELS, kernel_shapes
from srmgap.model.file import Model, Weights
from srmgap.model.metadata import CheckSettings, Metadata
from srmgap.model.probe import probe_frames
from srmgap.model.scoring import Scoring


def random_model(seed, channels=3):
    from srmgap_export.evaluator import evaluator
    from srmgap_export.graph import build_graph

    rng = np.random.default_rng(seed)

    def normal(spread, *shape):
        return rng.normal(0, spread, shape).astype(np.float32)

    layers = [
        (normal(0.12 if index else 0.002, *shape), normal(0.1, CHANNELS))
        for index, shape in enumerate(kernel_shapes(channels))
    ]
    weights = Weights(layers, (normal(0.4, CHANNELS), normal(0.1, 1)))
    network = evaluator(build_graph(weights))
    probe = [network(frame).ravel().tolist() for frame in probe_frames(channels)]
    checks = {"network": CheckSettings(0.5)}
    return Model.of(weights, Metadata(weights.identity(), Scoring(4, 0), checks, probe, {}))
