import pytest

from tests.deployment.databases import DATABASES


@pytest.fixture(params=DATABASES, scope="session")
def database(request):
    """Each of the four databases. Every pytest process starts servers of its own."""
    pytest.importorskip("sqlglot")
    with DATABASES[request.param]() as connected:
        yield connected
