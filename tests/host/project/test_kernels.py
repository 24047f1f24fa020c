import ctypes
import subprocess


def test_in_this_process():
    ctypes.CDLL("./libscenarios.so").scenario(b"overrun")


def test_trap():
    assert subprocess.run(["./scenarios", "trap"]).returncode != 0


def test_in_a_child():
    subprocess.run(["./scenarios", "underrun"], check=True)


def test_clean():
    ctypes.CDLL("./libscenarios.so").scenario(b"clean")
