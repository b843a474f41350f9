import pytest


@pytest.fixture(scope="module", autouse=True)
def no_figures_in_module():
    """Like `no_figures`, but also for the runs that the tests of a module share."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("paddle_gcn.runs.figures.draw_run", lambda stored, metrics: [])
        yield
