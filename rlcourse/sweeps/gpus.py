"""How many of a sweep's processes the GPUs have room for, and which GPU each takes."""

import torch

from rlcourse.sweeps.jobs import PROCESS_BYTES, Job
from rlcourse.training.devices import check_device, pick_device

CONTEXT_BYTES = 1_500_000_000  # of a GPU, for one process: CUDA itself, networks and batches


def uses_cuda(job: Job) -> bool:
    wanted = job.gains_from_gpu or check_device(job.device) != "auto"
    return wanted and pick_device(job.device).type == "cuda"


def worker_devices(jobs: list[Job]) -> list[str]:
    """List a device for each process that fits, taking the GPUs in turn, if any job uses one."""
    if not (on_gpu := [job for job in jobs if uses_cuda(job)]):
        return []
    named = pick_device(on_gpu[0].device).index
    gpus = range(torch.cuda.device_count()) if named is None else [named]
    needed = CONTEXT_BYTES + max(job.memory for job in on_gpu) - PROCESS_BYTES
    free = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in gpus}
    # One run always fits, as a replay buffer that is too large for a GPU stays on the host.
    turns = range(max(1, max(free.values()) // needed))
    fitting = [gpu for turn in turns for gpu in gpus if turn < free[gpu] // needed]
    return [f"cuda:{gpu}" for gpu in fitting or [max(gpus, key=free.__getitem__)]]
