import itertools

from multikueue.model.resources import NAMESPACE

_numbers = itertools.count(1)


def unique(prefix):
    """A name that no other test has, for objects on a server that tests share."""
    return f"{prefix}-{next(_numbers)}"


async def new_namespace(*clients):
    name = unique("test")
    for client in clients:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        await client.create(NAMESPACE.path(), namespace)
    return name
