import subprocess
import sys


def test_importing_the_package_loads_nothing_heavy():
    heavy = {"matplotlib", "ipywidgets", "ale_py", "cv2", "scipy", "pygame", "faiss", "numba"}
    heavy |= {"distributed", "nbgrader", "nbformat", "rlcourse_teaching"}
    code = f"import sys, rlcourse; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
