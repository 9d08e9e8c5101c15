import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")
    parser.addoption(
        "--without-servers", action="store_true", help="leave out tests of PostgreSQL and Redis"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--without-servers"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("servers")])
        items[:] = [item for item in items if not item.get_closest_marker("servers")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("servers") and not {"DATABASE_URL", "REDIS_URL"} <= {*os.environ}:
        pytest.skip("Set DATABASE_URL and REDIS_URL to test on PostgreSQL and Redis.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def datasets():
    folder = Path(os.environ.get("FORGEWATCH_DATASETS", ""))
    if not (folder / "ai4i").is_dir():
        pytest.skip("Set FORGEWATCH_DATASETS to the public data sets; see docs/contributing.md.")
    return folder.resolve()


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Install Chromium to run the browser tests.")
    # Playwright keeps an event loop in this thread, which Django would mistake for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    return {**browser_type_launch_args, "executable_path": chromium}
