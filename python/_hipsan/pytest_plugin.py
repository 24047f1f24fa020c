"""Fails the test that causes a finding, and shows the finding in that test's report."""

import os
from collections.abc import Generator
from typing import Any

import pytest

from _hipsan.host import ask

MARKER = "hipsan_expect"
# The kinds that the test expects and has not had yet.
AWAITED = pytest.StashKey[set[str]]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}(*kinds): the test must cause hipsan's findings of these kinds")
    # Tells hipsan which processes the tests have started.
    os.environ["HIPSAN_TEST_RUNNER"] = str(os.getpid())


def expected_by(item: pytest.Item) -> list[str]:
    return [str(kind) for marker in item.iter_markers(MARKER) for kind in marker.args]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    item.stash[AWAITED] = set(expected_by(item))
    if any(not marker.args for marker in item.iter_markers(MARKER)):
        pytest.fail(f'{MARKER} needs a kind of finding, such as "out-of-bounds"', pytrace=False)
    if refusal := ask({"startTest": expected_by(item)}):
        pytest.fail(f"{MARKER}: {refusal}", pytrace=False)


def failure(text: str) -> pytest.ExceptionInfo[BaseException]:
    try:
        pytest.fail(text, pytrace=False)
    except pytest.fail.Exception:
        return pytest.ExceptionInfo.from_current()


# The outcome is changed before any other plugin sees it, so that `xfail` and reruns treat it as any failure.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    findings = ask({"takeFindings": "last" if call.when == "teardown" else "more"}) or []
    expected = expected_by(item)
    awaited = item.stash.get(AWAITED, set())
    awaited -= {finding["kind"] for finding in findings}
    unexpected = [finding for finding in findings if finding["kind"] not in expected]
    text = "\n".join(finding["text"] for finding in unexpected)
    has_failed = call.excinfo is not None and not call.excinfo.errisinstance(pytest.skip.Exception)
    if not has_failed and any(finding["severity"] == "error" for finding in unexpected):
        call.excinfo = failure(text)
    else:
        item.add_report_section(call.when, "hipsan", text)
        if call.when == "call" and call.excinfo is None and awaited:
            call.excinfo = failure(f"hipsan found no {' and no '.join(sorted(awaited))}, which the test expects")
    yield
