import numpy as np
import pytest
import torch

from srmgap_train.networks.raonet import RaoNet
from srmgap_train.networks.srm import srm_filters
from srmgap_train.networks.srm_gap import Architecture, SrmGap
from support.pictures import photo


@pytest.mark.parametrize(
    ("kind", "gray", "count"),
    [(SrmGap, False, 27_338), (SrmGap, True, 25_838), (RaoNet, False, 41_390)],
)
def test_the_published_number_of_weights(kind, gray, count):
    assert sum(p.numel() for p in kind(Architecture(gray)).parameters() if p.ndim > 1) == count


def test_the_srm_filters():
    filters = srm_filters().reshape(30, 25)
    assert len(np.unique(filters, axis=0)) == 30 and np.linalg.matrix_rank(filters) == 19
    np.testing.assert_allclose(filters.sum(1), 0, atol=1e-6)


@pytest.mark.parametrize("training", [True, False])
def test_composing_the_first_layers_changes_neither_answer_nor_gradient(training):
    torch.manual_seed(0)
    network, frames = SrmGap(Architecture()).train(training), torch.tensor(photo(70, 90))[None]
    outputs = network(frames), network.as_published(frames)
    gradients = [torch.autograd.grad(out.square().sum(), network.srm.weight)[0] for out in outputs]
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-3)
    assert (gradients[0] - gradients[1]).norm() < 0.02 * gradients[1].norm()
