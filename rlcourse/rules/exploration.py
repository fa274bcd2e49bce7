"""How much to explore."""


def epsilon_schedule(time: int, start: float, end: float, duration: int) -> float:
    """Return ε, which goes linearly from `start` at time 0 to `end` at `duration`, and stays."""
    if time >= duration:
        return end
    return start + (end - start) * max(time, 0) / duration
