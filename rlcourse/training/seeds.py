"""Independent random streams, all derived from one seed."""

import zlib

import numpy as np


def derive_seed(seed: int, purpose: str, number: int = 0) -> int:
    entropy = [seed, zlib.crc32(purpose.encode()), number]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])
