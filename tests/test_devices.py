"""Placement is checked on meta tensors, which also refuse any read by the host."""

from datetime import timedelta
from unittest import mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import dgl_treelstm as dt
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.training import devices
from dgl_treelstm.training.epochs import team

from .helpers import ENGINES, TINY, examples, parses, training_batches
from .test_tag_hyper import make

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


class OneDevice(TorchDispatchMode):
    """Meta kernels tolerate host indices, which on a GPU would be a copy in every call."""

    def __init__(self):
        super().__init__()
        self.copies = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        devices = {
            t.device.type
            for t in tree_leaves((arguments, keywords))
            if isinstance(t, torch.Tensor) and t.dim()
        }
        assert len(devices) < 2, function
        self.copies += devices == {"cpu"} and (keywords or {}).get("device") == torch.device("meta")
        return function(*arguments, **keywords or {})


@pytest.mark.parametrize("engine", ["planned", "fused"])
def test_transfers_do_not_grow_with_depth(engine):
    copies = []
    for longest in (3, 25):
        trees = parses(4, longest)
        model, collate = make(trees, engine=engine)
        model.to("meta")
        with OneDevice() as watch:
            batch = collate(trees).to("meta")
            model(batch).sum().backward()
        copies.append(watch.copies)
        assert model.tags.grad.is_meta
        assert batch.graph.device.type == "cpu"
    assert copies[0] == copies[1] > 0


@pytest.mark.parametrize(
    ("task", "options"),
    [
        *((task, {}) for task in TASKS),
        ("classify", {"cell": "child-sum", "bidirectional": True, "readout": "attention"}),
    ],
)
def test_one_move_takes_everything_along(task, options):
    model = dt.fit(task, examples(task, 6), **TINY | options | {"epochs": 1, "device": "cpu"})
    inputs = training_batches(model, examples(task, 4))
    model.network.to("meta").train()
    with OneDevice():
        loss = model._runner.loss(inputs.to(torch.device("meta")))
        loss.backward()
    assert loss.is_meta


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("autocast", [False, True])
def test_devices_and_autocast_agree_with_the_cpu(engine, device, autocast):
    trees = parses()
    model, collate = make(trees, engine="planned")
    expected = model.float()(collate(trees))
    gradient = torch.autograd.grad(expected.sum(), model.tags)[0]
    model.to(device).engine = engine
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        found = model(collate(trees).to(device))
    found.sum().backward()
    tolerance = 0.1 if autocast else 1e-4
    torch.testing.assert_close(
        (found.cpu(), model.tags.grad.cpu()), (expected, gradient), atol=tolerance, rtol=tolerance
    )


@needs_cuda
@pytest.mark.parametrize("task", TASKS)
def test_training_on_a_gpu_and_loading_on_the_cpu(task, tmp_path):
    model = dt.fit(
        task, examples(task), device="cuda", workers=2, autocast=True, out=tmp_path, **TINY
    )
    torch.testing.assert_close(
        model.embed(parses()), dt.load(tmp_path, device="cpu").embed(parses()), atol=1e-3, rtol=1e-3
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_what_is_missing_is_explained():
    with pytest.raises(dt.SetupError, match="there is no device cuda"):
        dt.fit("classify", examples("classify"), device="cuda")


def test_an_unknown_device_is_refused():
    with pytest.raises(dt.InputError, match="auto, cpu, cuda or cuda:N, not 'mps'"):
        dt.fit("classify", examples("classify"), device="mps")


def test_a_card_that_torch_has_no_kernels_for(monkeypatch, caplog):
    def ones(*sizes, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with …")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(devices, "_reported", set())
    assert [devices.choose_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("no kernel image is available), so the CPU is used") == 1
    with pytest.raises(dt.SetupError, match="cannot compute on cuda"):
        devices.choose_device("cuda")


def test_the_seed_reaches_the_cards_generator_and_leaves_the_callers(monkeypatch):
    cards = [torch.Generator().manual_seed(n) for n in (10, 11)]
    monkeypatch.setattr(torch.cuda, "default_generators", cards)
    card = torch.device("cuda:1")
    with devices.own_randomness(card):
        devices.seed_generators(card, 5)
        assert [each.initial_seed() for each in (torch.default_generator, *cards)] == [5, 10, 5]
    assert [each.initial_seed() for each in (torch.default_generator, *cards)] == [0, 10, 11]


def test_ranks_wait_on_the_host_where_no_timeout_of_nccl_applies(monkeypatch):
    distributed = mock.Mock(**{"get_rank.return_value": 1, "get_world_size.return_value": 2})
    distributed.all_gather_object = mock.Mock(side_effect=lambda parts, *_: parts.clear())
    monkeypatch.setattr(team, "distributed", distributed)
    team.join_team(torch.device("cuda:1")).wait()
    made = distributed.new_group.call_args.kwargs
    assert (made["backend"], made["timeout"] > timedelta(days=1)) == ("gloo", True)
    assert distributed.all_gather_object.call_args.args[2] is distributed.new_group.return_value
    distributed.barrier.assert_not_called()
