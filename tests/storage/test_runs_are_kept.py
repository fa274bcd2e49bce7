"""Every run gets a folder in runs/, unless its caller asks otherwise."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import EveryStep, checkpoint, quick, same

import rlcourse as rl
from rlcourse.api import ASSETS
from rlcourse.storage import places
from rlcourse.training import callbacks


@pytest.fixture(autouse=True)
def _default_place(monkeypatch):
    monkeypatch.delenv("RLCOURSE_RUNS", raising=False)


def test_a_script_leaves_its_runs_behind_except_one_with_keep_false():
    script = """import rlcourse as rl
for keep in True, True, False:
    run = rl.train("q-cliff", steps=5, progress=False, keep=keep)
print(rl.load(run.folder).folder)"""
    printed = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert not Path(printed.splitlines()[-1]).parent.exists()
    assert sorted(path.name for path in Path("runs").iterdir()) == ["q-cliff-1", "q-cliff-2"]
    assert rl.load("runs/q-cliff-2").resume(9, progress=False).step == 9


def test_the_temporary_folder_of_a_killed_process_is_deleted_and_a_live_one_is_not(tmp_path):
    script = """from rlcourse.storage.places import numbered_folders
print(next(numbered_folders("a", keep=False))[0], flush=True)
input()"""
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "stdin": subprocess.PIPE}

    def start():
        process = subprocess.Popen(
            [sys.executable, "-c", script], stdout=subprocess.PIPE, encoding="utf-8", **options
        )
        return process, Path(process.stdout.readline().strip())

    first, folder = start()
    with first, start()[0] as second:
        assert folder.is_dir()
        first.kill()
        first.wait()
        second.communicate("\n")
    subprocess.run([sys.executable, "-c", script], input=b"\n", env=options["env"], check=True)
    assert not folder.exists()


def test_runs_that_start_together_get_different_folders():
    def take(_):
        with places.run_folder(None, "a", keep=True) as folder:
            (folder / "run.json").touch(exist_ok=False)
            return folder

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(take, range(40)))) == 40


def test_where_runs_cannot_be_made_each_way_that_the_error_names_works(monkeypatch):
    Path("runs").touch()
    for start in (lambda: quick(keep=True), lambda: rl.sweep("q-cliff", [0])):
        with pytest.raises(rl.UsageError, match=r"Cannot make a folder.*RLCOURSE_RUNS.*keep=False"):
            start()
    assert quick(steps=1, keep=False).step == quick(steps=1, out="mine").step == 1
    monkeypatch.setenv("RLCOURSE_RUNS", "elsewhere")
    assert quick(steps=1, keep=True).folder == Path.cwd() / "elsewhere" / "dqn-cartpole-1"


def test_a_refused_call_leaves_no_folder():
    with pytest.raises(rl.UsageError, match="Discrete actions"):
        quick(env="Pendulum-v1", keep=True)
    with pytest.raises(rl.UsageError, match="takes no out"):
        quick(out="runs/a", keep=False)
    assert not [*Path("runs").iterdir()]


def test_a_stopped_run_with_keep_false_does_not_claim_to_be_saved():
    stop = EveryStep(lambda training: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="not kept"):
        quick(keep=False, callbacks=[stop])


def test_a_large_folder_is_pointed_out(monkeypatch, capsys):
    monkeypatch.setattr(places, "LARGE", 1_000)
    quick(steps=1, keep=False), quick(steps=1, keep=True)
    assert capsys.readouterr().err.count(" MB.") == 1


def test_saving_copies_a_run_and_leaves_it_where_it_is():
    run = quick(keep=True)
    run.save("copy")
    run.resume(70, progress=False)
    assert [rl.load(name).step for name in ("copy", "runs/dqn-cartpole-1")] == [60, 70]


def test_a_shipped_agent_is_never_written_to():
    def files():
        return {path: path.stat().st_mtime_ns for path in ASSETS.glob("agents/dqn-catch/**/*")}

    before = files()
    with pytest.raises(rl.UsageError, match="not resumed"):
        rl.pretrained("dqn-catch").resume(20_000)
    for folder in ("agents/dqn-catch", "curves/dqn-catch/seed-100"):
        with pytest.raises(rl.UsageError, match="already holds a run"):
            quick(out=ASSETS / folder)
    assert files() == before


@pytest.mark.parametrize("file", ["best", "agent", "state"])
def test_a_run_that_was_killed_in_its_first_checkpoint_can_be_trained_again(file, monkeypatch):
    def killed(path, state):
        if path.stem == file:
            path.parent.mkdir(exist_ok=True)
            path.with_name(f".{path.name}.partial").write_bytes(b"half")
            raise SystemExit  # which, like a kill, no handler of ours sees
        save_state(path, state)

    save_state, config = callbacks.save_state, {"eval_every": 50, "eval_episodes": 1}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(callbacks, "save_state", killed)
        quick(out="run", config=config, seed=1)
    with pytest.raises(rl.UsageError, match="not resumed"):
        rl.load("run").resume()
    again, straight = quick(out="run", config=config), quick(config=config)
    assert same(checkpoint(again), checkpoint(straight))
    assert same(again.evaluations.columns, straight.evaluations.columns)


def test_a_trained_run_without_its_checkpoint_is_not_overwritten():
    (quick(steps=1, out="run").folder / "resume" / "state.safetensors").unlink()
    with pytest.raises(rl.UsageError, match="already holds a run"):
        quick(out="run")
