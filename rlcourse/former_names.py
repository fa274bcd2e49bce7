"""Keeps the imports of earlier releases working. Nothing in the package uses these names."""

import sys
from importlib import import_module
from pkgutil import resolve_name

from torch import nn

from rlcourse.files import LOCK, locked

MODULES = {
    "agents.capture": "speed.graphs",
    **dict.fromkeys(["agents.exploration", "agents.network_config"], "agents.configs"),
    "training.storage": "storage.state",
    **{f"training.{name}": name for name in ("config", "machine", "run", "statistics")},
    **{f"training.{name}": f"storage.{name}" for name in ("folder", "table")},
    **{f"training.{n}": f"playing.{n}" for n in ("evaluation", "player", "screens", "seeds")},
}
NAMES = {
    "agents.descent.Gradients": "rlcourse.speed.direct:Gradients",
    "agents.descent.RMSpropInside": "rlcourse.agents.optimizers:RMSpropInside",
    "agents.descent.has_graphs": "rlcourse.speed.graphs:has_graphs",
    "agents.descent.rmsprop_inside": "rlcourse.agents.optimizers:rmsprop_inside",
    "agents.optimizers.clip_gradients": "rlcourse.speed.direct:clip_gradients",
    "agents.optimizers.fused_adam_step": "rlcourse.speed.direct:fused_adam_step",
    "api.Terminal": "rlcourse.run:Frontend",
    "machine.check_memory": "rlcourse.sizes:check_memory",
    "machine.place": "rlcourse.machine:build_on_device",
    "memory.approximate.MOVES_PER_KEY": "rlcourse.memory.neighbours:MOVES_PER_KEY",
    "networks.layers.Stack": "torch.nn:Sequential",
    "playing.player.TaskError": "rlcourse.envs.readers:TaskError",
    "run.Audience": "rlcourse.run:Frontend",
    "storage.state.fitting": "rlcourse.storage.state:explaining_misfit",
    "storage.state.writing": "rlcourse.files:writing",
    "training.transfer.Source": "rlcourse.training.transfer:TransferSource",
}


def _offer(path: str, thing: object) -> None:
    owner, _, name = f"rlcourse.{path}".rpartition(".")
    setattr(resolve_name(owner), name, thing)


for former, present in MODULES.items():
    sys.modules[f"rlcourse.{former}"] = import_module(f"rlcourse.{present}")
    _offer(former, sys.modules[f"rlcourse.{former}"])
for former, present in NAMES.items():
    _offer(former, resolve_name(present))
_offer("run.open_run", lambda *arguments: resolve_name("rlcourse.run:Run")(*arguments)._open())
_offer("networks.layers.through", lambda layers, x: nn.Sequential(*layers)(x))
_offer("storage.folder:Folder.locked", lambda folder: locked(folder.path))
_offer("storage.folder:Folder.lock", property(lambda folder: folder.path / LOCK))
