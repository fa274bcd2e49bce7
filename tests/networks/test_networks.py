import numpy as np
import pytest
import torch
from gymnasium import spaces

from rlcourse import rules
from rlcourse.errors import UsageError
from rlcourse.networks import Encoder, QNetwork, convolutional_trunk, trunk_and_head


def encode(space, observations, center=False):
    return Encoder(space, 255, center)(torch.tensor(np.array(observations))).tolist()


def test_encoding_follows_the_space():
    assert encode(spaces.Discrete(3), [2]) == [[0, 0, 1]]
    assert encode(spaces.Box(-9, 9, (1,)), [[4.0]]) == [[4]]
    assert encode(spaces.Box(0, 255, (2,), np.uint8), [[0, 255]], center=True) == [[0, 1]]
    assert encode(spaces.Box(0, 1, (1, 1, 2), np.uint8), [[[[0, 1]]]]) == [[[[0, 1]]]]
    image = spaces.Box(0, 255, (1, 1, 2), np.uint8)
    assert encode(image, [[[[0, 255]]]]) == [[[[0, 1]]]]
    assert encode(image, [[[[0, 255]]]], center=True) == [[[[-0.5, 0.5]]]]


def test_only_real_bounds_scale_an_observation():
    high = np.array([0.5, 4, np.inf, 3e38], np.float32)
    encoder = Encoder(spaces.Box(-high, high), scale_by_bounds=True)
    assert encoder(torch.ones(1, 4)).tolist() == [[2, 0.25, 1, 1]]


def test_frame_differences_keep_the_newest_frame_and_the_input():
    frames = torch.tensor([1.0, 4.0, 9.0]).reshape(1, 3, 1, 1)
    encoder = Encoder(spaces.Box(0, 9, (3, 1, 1)), frame_differences=True)
    assert encoder(frames).flatten().tolist() == [3, 5, 9]
    assert frames.flatten().tolist() == [1, 4, 9]


def test_the_nature_trunk_ends_in_a_relu():
    trunk, size = convolutional_trunk((4, 84, 84), None)
    features = trunk(torch.randn(2, 4, 84, 84))
    assert features.shape == (2, size) == (2, 3136)
    assert features.min() == 0 < features.max()


def test_dueling_has_two_streams_and_ignores_batch_mates():
    encoder = Encoder(spaces.Box(0, 255, (4, 84, 84), np.uint8))
    layers = trunk_and_head((4, 84, 84), 6, None, [512], False, rules.dueling_q)
    network = QNetwork(encoder, *layers, scale=1)
    assert (
        network.head.value[0].weight.shape == network.head.advantage[0].weight.shape == (512, 3136)
    )
    assert network.head.value[0] is not network.head.advantage[0]
    batch = torch.randint(256, (3, 4, 84, 84), dtype=torch.uint8)
    assert torch.allclose(network(batch)[:1], network(batch[:1]), atol=1e-5)


def test_an_image_too_small_for_the_convolutions():
    with pytest.raises(UsageError, match=r"10×7 image is too small.*'auto'"):
        convolutional_trunk((1, 10, 7), [(8, 8, 4)])
