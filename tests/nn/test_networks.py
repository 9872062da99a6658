import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn.functional import linear, one_hot

from skcpm.nn import CPMLoss, PaperNet, RaterNet, _paper_net


def seeded():
    return torch.Generator().manual_seed(0)


def inputs(n_raters, dtype=torch.float64):
    X = torch.randn(9, 4, generator=seeded(), dtype=dtype)
    return X, torch.randint(n_raters, (9, 3), generator=seeded())


def paper_gradients(net, logits, raters):
    y = torch.arange(raters.numel()) % 5
    loss = CPMLoss()(logits.flatten(0, 1), y, raters.flatten())
    return loss, torch.autograd.grad(loss, list(net.parameters()))


def as_printed(net, X, raters):
    """The paper's network as it is described: one-hot raters beside the features."""
    rows = X[:, None].expand(-1, raters.shape[1], -1)
    wide = torch.cat([rows, one_hot(raters, len(net.rater_weight)).to(X)], dim=-1)
    first = torch.cat([net.feature_weight, net.rater_weight.T], dim=1)
    hidden = linear(wide, first, net.hidden_bias).relu()
    return linear(hidden, net.output_weight, net.output_bias)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("hidden", [1, 512, 1100])
@pytest.mark.parametrize("fused", [True, False])
def test_both_paths_give_the_gradients_of_the_network_as_printed(fused, hidden, dtype):
    if fused:
        pytest.importorskip("numba")
    net = PaperNet(4, 5, 6, hidden=hidden, fused=fused, generator=seeded()).to(dtype)
    X, raters = inputs(6, dtype)
    logits = net(X, raters)
    assert ("Fused" in str(logits.grad_fn.next_functions)) == fused
    torch.testing.assert_close(
        paper_gradients(net, logits, raters),
        paper_gradients(net, as_printed(net, X, raters), raters),
    )


def test_the_kernel_gives_the_same_bits_in_many_threads():
    net, (X, raters) = PaperNet(4, 5, 6, generator=seeded()).double(), inputs(6)

    def gradients(_):
        return paper_gradients(net, net(X, raters), raters)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(gradients, range(12)):
            torch.testing.assert_close(result, gradients(0), rtol=0, atol=0)


def test_the_kernel_does_not_hide_nan():
    X, raters = inputs(6)
    X[0, 0] = torch.nan
    logits = PaperNet(4, 5, 6, hidden=8).double()(X, raters)
    assert logits[0].isnan().all()
    assert logits[1:].isfinite().all()


def test_without_numba_the_plain_path_serves(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.delitem(sys.modules, "skcpm.nn._kernel", raising=False)
    monkeypatch.setattr(_paper_net, "_kernel", _paper_net._kernel.__wrapped__)
    net, (X, raters) = PaperNet(4, 5, 6, hidden=8).double(), inputs(6)
    logits = net(X, raters)
    assert "Fused" not in str(logits.grad_fn.next_functions)
    torch.testing.assert_close(logits, as_printed(net, X, raters))


@pytest.mark.parametrize("network", [RaterNet, PaperNet])
@pytest.mark.parametrize("n_raters", [1, 5, 25, 500])
def test_a_table_of_raters_equals_one_rater_at_a_time(network, n_raters):
    # With 25 raters, RaterNet takes one path for the table and another for a column.
    net = network(4, 3, n_raters, hidden=8).double().eval()
    torch.nn.init.normal_(net.rater_weight, generator=seeded())
    X, raters = inputs(n_raters)
    columns = [net(X, column) for column in raters.T]
    torch.testing.assert_close(net(X, raters), torch.stack(columns, dim=1))


@pytest.mark.parametrize("n_raters", [25, 500])
def test_a_raters_logits_do_not_depend_on_how_many_others_there_are(n_raters):
    net = RaterNet(4, 3, n_raters, n_members=2, hidden=8).double().eval()
    torch.nn.init.normal_(net.rater_weight, generator=seeded())
    among_many = net(*inputs(5))
    net.rater_weight = torch.nn.Parameter(net.rater_weight[:5])
    torch.testing.assert_close(net(*inputs(5)), among_many)


def test_members_share_no_weights():
    net = RaterNet(4, 3, 5, n_members=2, hidden=8).double()
    logits = net(*inputs(5))
    assert logits.shape == (2, 9, 3, 3)
    logits[0].square().sum().backward()
    for name, weight in net.named_parameters():
        second = weight.grad[:, 1] if name == "rater_weight" else weight.grad[1]
        assert not second.any()


@pytest.mark.parametrize("n_raters", [5, 500])
def test_with_rank_0_a_rater_only_rescales_and_shifts_the_logits(n_raters):
    net = RaterNet(4, 3, n_raters, rank=0).double().eval()
    torch.nn.init.normal_(net.rater_weight, generator=seeded())
    logits = net(inputs(5)[0], torch.tensor([[0, 1]] * 9))
    first, second = (logits - logits.mean(0)).unbind(1)
    torch.testing.assert_close(first / first.norm(), second / second.norm())


@pytest.mark.parametrize("network", [RaterNet, PaperNet])
def test_raters_out_of_range_are_refused(network):
    net, X = network(4, 3, 5, hidden=8), torch.ones(2, 4)
    for raters in ([0, 5], [-1, 0]):
        with pytest.raises(ValueError, match="numbered from 0 to 4"):
            net(X, torch.tensor(raters))
    with pytest.raises(ValueError, match="pass raters="):
        net(X)
