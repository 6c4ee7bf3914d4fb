import shutil

import pytest

from multikueue.host.certificates import Authority
from multikueue.store.etcd import connect
from multikueue.store.members import EtcdError
from tests.support.stores import FOREIGN, put


async def test_a_renewed_certificate_is_used_with_no_restart(etcd, tmp_path):
    refused = Authority(tmp_path).issue_client("client")
    async with connect(etcd.urls, ca=etcd.ca, cert=refused.cert, key=refused.key) as store:
        shutil.copy(etcd.cert, refused.cert)
        with pytest.raises(EtcdError, match="cannot use etcd"):
            await put(store, FOREIGN, seconds=0.2)  # its key is yet to come
        shutil.copy(etcd.key, refused.key)
        await put(store, FOREIGN, b"renewed")
        assert (await store.get(FOREIGN))[0] == b"renewed"
