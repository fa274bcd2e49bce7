"""Watching an environment: in a window, or as a video file. Each gets the player after a step."""

import sys
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlcourse.envs.factory import has_display
from rlcourse.errors import UsageError, require_extra
from rlcourse.training.player import Player


def _require_pictures(env: gym.Env) -> None:
    if env.render_mode != "rgb_array":
        raise UsageError(
            "This environment draws no pictures, so it cannot be shown or recorded. "
            'For an environment of your own, build it with render_mode="rgb_array".'
        )


def marked(frame: np.ndarray, held: int) -> np.ndarray:
    """Give a frame a border: blue if its action was just chosen, and red if it was repeated."""
    frame, width = frame.copy(), max(2, len(frame) // 30)
    colour = (0, 114, 178) if held == 1 else (213, 94, 0)
    frame[:width] = frame[-width:] = frame[:, :width] = frame[:, -width:] = colour
    return frame


def _picture(player: Player) -> np.ndarray:
    frame = np.ascontiguousarray(player.env.render())
    return marked(frame, player.last_held) if player.agent.holds_actions else frame


class Video:
    def __init__(self, env: gym.Env, path: Path) -> None:
        """Check what recording needs. The file is made at the first frame."""
        require_extra("imageio_ffmpeg", "video")
        _require_pictures(env)
        if path.suffix.lower() != ".mp4":
            raise UsageError(f"Videos are MP4 files. Use the name {path.with_suffix('.mp4')}.")
        self.path = path
        self.writer: Any = None

    def __call__(self, player: Player) -> None:
        frame = _picture(player)
        if self.writer is None:
            import imageio_ffmpeg

            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.writer = imageio_ffmpeg.write_frames(
                str(self.path.absolute()),
                (frame.shape[1], frame.shape[0]),
                fps=player.env.metadata.get("render_fps", 30),
                macro_block_size=2,
                ffmpeg_log_level="error",
            )
            self.writer.send(None)
        self.writer.send(frame)

    def close(self) -> None:
        if self.writer:
            self.writer.close()
            self.writer = None


class Window:
    def __init__(self, env: gym.Env) -> None:
        _require_pictures(env)
        if not has_display():
            raise UsageError(
                "There is no display to open a window on. Record a video instead, or in a "
                "notebook use plots.movie(run.play())."
            )
        self.screen: Any = None

    def __call__(self, player: Player) -> None:
        import pygame

        picture = pygame.surfarray.make_surface(np.swapaxes(_picture(player), 0, 1))
        picture = pygame.transform.scale_by(picture, max(1, 600 // max(picture.get_size())))
        if self.screen is None or not pygame.display.get_init():
            pygame.display.init()
            self.screen = pygame.display.set_mode(picture.get_size())
            self.clock = pygame.time.Clock()
        self.screen.blit(picture, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self.clock.tick(player.env.metadata.get("render_fps", 30))

    def close(self) -> None:
        if self.screen is not None:
            sys.modules["pygame"].display.quit()


def screens(env: gym.Env, video: Path | None, render: bool) -> list[Video | Window]:
    return [*([Video(env, video)] if video else []), *([Window(env)] if render else [])]
