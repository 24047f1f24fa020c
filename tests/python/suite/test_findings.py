"""Each test's name says how pytest must report it under hipsan."""

import ctypes
import multiprocessing
import os
import socket
import subprocess
import sys
import unittest

import pytest


def scenario(name):
    ctypes.CDLL(os.environ["SCENARIOS"]).scenario(name.encode())


def test_passed_without_hip():
    pass


@pytest.mark.hipsan_expect("out-of-bounds")
def test_passed_as_expected():
    scenario("overrun")


@pytest.mark.parametrize("turn", range(3))
def test_failed_at_the_same_place(turn):
    scenario("overrun")


@pytest.mark.parametrize("kind", 2 * ["uninitialized", "data-race", "use-after-free", "stream-race"])
def test_failed_for_each_kind_twice(kind):
    scenario(kind)


def test_passed_after_a_failure():
    scenario("clean")


def test_failed_with_work_in_flight():
    scenario("late-overrun")


@pytest.mark.hipsan_expect("use-after-free")
def test_failed_for_another_kind():
    scenario("overrun")


@pytest.mark.hipsan_expect("out-of-bounds")
def test_failed_for_lack_of_a_finding():
    scenario("clean")


@pytest.mark.hipsan_expect("out-of-bound")
def test_error_for_a_misspelt_kind():
    pass


def test_failed_by_itself_too():
    scenario("overrun")
    assert 1 + 1 == 3


def test_failed_in_a_child():
    code = "import ctypes, os; ctypes.CDLL(os.environ['SCENARIOS']).scenario(b'overrun')"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_failed_in_a_forked_child():
    child = multiprocessing.get_context("fork").Process(target=scenario, args=["overrun"])
    child.start()
    child.join()


def test_failed_off_the_network(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    scenario("overrun")


@pytest.fixture
def faulty():
    scenario("overrun")


def test_error_in_a_fixture(faulty):
    pass


@pytest.fixture
def raised_flag():
    yield
    scenario("raise-flag")


def test_passed_with_a_kernel_that_awaits_teardown(raised_flag):
    scenario("await-flag")


@pytest.mark.xfail(strict=True)
def test_xfail_for_a_finding():
    scenario("overrun")


class TestCase(unittest.TestCase):
    def test_failed_in_unittest(self):
        scenario("overrun")
