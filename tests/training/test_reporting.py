import re
import sys

import imageio_ffmpeg
import pygame
import pytest
from helpers import Counter, quick
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcourse as rl
from rlcourse.training import screens


def frames_in(video):
    return imageio_ffmpeg.count_frames_and_secs(str(video))[0]


@pytest.mark.parametrize("level", ["info", "warning"])
def test_metrics_and_the_log(level, capsys):
    run = quick(env=Counter, config={"log_every": 15, "log_level": level, "eval_episodes": 1})
    assert run.metrics["step"].tolist() == [15, 30, 45, 60]
    assert {"epsilon", "lr", "loss", "q"} <= run.metrics.last().keys()
    assert run.metrics.last()["best_mean_return"] == run.metrics.last()["mean_return"] == 10
    log = (run.folder / "train.log").read_text(encoding="utf-8")
    assert re.search(r"^\d{4}-\d\d-\d\d .* training step=60 .*loss=", log, re.MULTILINE)
    assert "evaluation step=60" in log
    assert ("step=60" in capsys.readouterr().out) == (level == "info")


def test_every_evaluation_reaches_the_log_and_tensorboard_once_across_a_resume():
    config = {"tensorboard": True, "eval_every": 30, "eval_episodes": 1}
    run = quick(env=Counter, config=config).resume(70, progress=False)
    log = (run.folder / "train.log").read_text(encoding="utf-8")
    assert re.findall(r"evaluation step=(\d+)", log) == ["0", "30", "60", "70"]
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("evaluations/return")] == [0, 30, 60, 70]


def test_the_progress_bar(capsys):
    quick(progress=True)
    assert "60/60" in capsys.readouterr().err


def test_tensorboard_gets_scalars_and_every_parameter_and_gradient():
    run = quick(env=Counter, config={"tensorboard": True, "log_every": 30, "eval_episodes": 1})
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    names = [name for name, _ in run.agent.network.named_parameters()]
    expected = {f"{kind}/network.{name}" for kind in ("parameters", "gradients") for name in names}
    assert set(events.Tags()["histograms"]) == expected
    assert [(e.step, e.value) for e in events.Scalars("metrics/mean_return")] == [
        (30, 10),
        (60, 10),
    ]
    assert [e.step for e in events.Scalars("evaluations/return")] == [60]


def test_videos_of_training_and_evaluation(tmp_path):
    config = {"video_every": 2, "eval_video": True, "eval_episodes": 1, "max_episode_steps": 2}
    run = quick("q-bridge", 8, config)
    videos = {path.name: frames_in(path) for path in (run.folder / "videos").iterdir()}
    assert videos == {"episode-1-step-1.mp4": 2, "episode-3-step-5.mp4": 2, "evaluation-8.mp4": 2}
    result = run.evaluate(episodes=3, video=tmp_path / "new" / "film é.mp4")
    assert frames_in(tmp_path / "new" / "film é.mp4") == result.lengths.sum()


def test_a_window_shows_each_step(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(screens, "has_display", lambda: True)
    shown = []
    monkeypatch.setattr(
        pygame.display, "flip", lambda: shown.append(pygame.display.get_surface().get_size())
    )
    config = {"render": True, "eval_render": True, "eval_steps": 2, "max_episode_steps": 2}
    quick(steps=3, config=config).evaluate(steps=1, render=True)
    assert shown == [(600, 400)] * 7


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_explained(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(rl.UsageError, match="no display"):
        quick(config={"render": True})
