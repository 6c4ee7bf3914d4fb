import pytest

from tests.support.stores import connected, delete_from


@pytest.fixture
async def store(etcd):
    """An `Etcd` that holds no key."""
    async with connected(etcd) as store:
        await delete_from(store, b"\0")
        yield store
