"""tools/check_wheels.py, on a stand-in index."""

import html
import os
import runpy
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "check_wheels.py"))
LINUX, WINDOWS, MAC = "manylinux2014_x86_64", "win_amd64", "macosx_11_0_universal2"


@pytest.fixture(autouse=True)
def _local_index(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", tmp_path.as_uri())


def publish(name, *endings, python="", attributes=""):
    Path(name).mkdir(exist_ok=True)
    attributes += f' data-requires-python="{html.escape(python)}"'
    with Path(name, "index.html").open("a") as page:
        for ending in endings:
            filename = f"{name.replace('-', '_')}-{ending}"
            page.write(f'<a href="../../files/{filename}#sha256=0" {attributes}>{filename}</a>')


def stable_abi(version, *platforms):
    return [f"{version}-cp39-abi3-{platform}.whl" for platform in platforms]


def check(capsys, *pins):
    Path("pins.txt").write_text("\n".join(pins))
    return TOOL["main"](["pins.txt"]), capsys.readouterr().out.splitlines()


def test_pins_need_wheels_only_where_their_markers_hold(capsys):
    publish("pure-python", "1.0b2-py2.py3-none-any.whl", "1.0b2.tar.gz", python=">=3.6.*")
    publish("compiled", *stable_abi(1, LINUX, WINDOWS, MAC), python=">=3.11")
    publish("older", "1-py3-none-any.whl", python="<3.14")
    publish("console", *stable_abi(1, WINDOWS))
    pins = "# Tested", "", "Pure_Python==1.0b2", "compiled==1  # why"
    marked = 'older==1; python_version < "3.14"', 'console==1; sys_platform == "win32"'
    status, (summary,) = check(capsys, *pins, *marked)
    assert status == 0 and "4 of 4" in summary


def test_names_what_is_missing_and_the_newest_release_that_would_do(capsys):
    for version in ("1.9", "1.10", "4rc1"):
        publish("search", *stable_abi(version, LINUX, WINDOWS, MAC))
    publish("search", *stable_abi(3, LINUX, WINDOWS, MAC), attributes="data-yanked")
    publish("search", *stable_abi(2, LINUX, "macosx_15_0_arm64", "macosx_11_0_x86_64"), "2.tar.gz")
    publish("search", *(f"2-cp3{minor}-cp3{minor}-{WINDOWS}.whl" for minor in (11, 12, 13)))
    publish("search", f"2-cp314-cp314t-{WINDOWS}.whl")
    status, (lacking, summary) = check(capsys, "search==2")
    assert status == 1 and "0 of 1" in summary and "Linux" not in lacking
    for fact in ("Windows x86_64 (Python 3.14)", "arm64 (Python 3.11, 3.12, 3.13, 3.14)", "1.10"):
        assert fact in lacking


def test_a_wheel_must_admit_the_python(capsys):
    publish("modern", "1-py3-none-any.whl", python=">=3.12")
    status, (line, _) = check(capsys, "modern==1")
    assert (status, line.count("(Python 3.11)")) == (1, 3)
    assert line.endswith("No version would do for all.")


def test_reads_a_served_index_with_its_password(capsys, monkeypatch):
    logins = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            logins.add(self.headers["Authorization"])

    publish("known", "1-py3-none-any.whl")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://a:b@127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        status, (line, total) = check(capsys, "known==1", "unknown==1")
        server.shutdown()
    assert (status, logins) == (1, {"Basic YTpi"})
    assert line.startswith("unknown==1 has no wheel")
    assert total.startswith("1 of 2")


@pytest.mark.parametrize(
    ("line", "message"), [("absent==1", "Could not read .*absent"), ("-e .", "must be a pin")]
)
def test_what_cannot_be_read_is_an_error(capsys, line, message):
    with pytest.raises(SystemExit, match=message):
        check(capsys, line)
