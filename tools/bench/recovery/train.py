"""train.py CHECKPOINT WIDTH: trains one layer with DDP on the backend "tutti", from the checkpoint
if there is one, until it is ended. Like tutti-bench-recovery, it prints a line of JSON
for each step and for a failure. The gradients are small whole numbers, so the weights are known."""

import json
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import tutti.torch
from torch.nn.parallel import DistributedDataParallel


def report(**event: object) -> None:
    print(json.dumps({"at": time.monotonic(), **event}), flush=True)


def train(checkpoint: Path, width: int) -> None:
    rank, size = dist.get_rank(), dist.get_world_size()
    layer = torch.nn.Linear(width, width, bias=False)
    layer.weight.data.zero_()
    step = torch.zeros(1, dtype=torch.int64)
    if rank == 0 and checkpoint.exists():
        step, layer.weight.data = torch.load(checkpoint)
    dist.broadcast(step, 0)
    model = DistributedDataParallel(layer, gradient_as_bucket_view=True)
    inputs, weights = torch.arange(width) % 5.0, torch.arange(width) % 7.0
    mean_gradient = torch.outer(weights, inputs) * (size * (size + 1) // 2)
    expected = mean_gradient * -step
    while True:
        (model(inputs * (rank + 1) * size) @ weights).backward()
        assert layer.weight.grad is not None
        layer.weight.data -= layer.weight.grad
        layer.weight.grad.zero_()
        step += 1
        if rank == 0 and step % 8 == 2:
            torch.save((step, layer.weight.data), checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
        expected -= mean_gradient
        wrong = int(not torch.equal(layer.weight.data, expected))
        report(step=int(step), ranks=size, wrong=wrong)


def main() -> None:
    dist.init_process_group("tutti")
    try:
        train(Path(sys.argv[1]), int(sys.argv[2]))
    except RuntimeError as error:
        print(error, file=sys.stderr)
        # DDP turns an exception into text, but the group raises the same one again.
        try:
            dist.barrier()
        except tutti.torch.BackendError as cause:
            ends = (
                [cause.rank, cause.host, cause.device],
                [cause.peer, cause.peer_host, cause.peer_device],
            )
            report(fault=cause.fault, ends=ends)
        os._exit(1)


if __name__ == "__main__":
    main()
