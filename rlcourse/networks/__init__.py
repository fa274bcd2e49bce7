"""Networks: observations are encoded as floats, pass through a trunk, and end in a head."""

from rlcourse.networks.control import Actor, Critic, Layers
from rlcourse.networks.encoder import Encoder, as_batch, predict
from rlcourse.networks.layers import Convolutions, convolutional_trunk, dense_layers
from rlcourse.networks.q import DuelingHead, QNetwork, own_head, trunk_and_head
from rlcourse.networks.recurrent import RecurrentQNetwork

__all__ = [
    "Actor",
    "Convolutions",
    "Critic",
    "DuelingHead",
    "Encoder",
    "Layers",
    "QNetwork",
    "RecurrentQNetwork",
    "as_batch",
    "convolutional_trunk",
    "dense_layers",
    "own_head",
    "predict",
    "trunk_and_head",
]
