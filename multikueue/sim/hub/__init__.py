"""What stands in for etcd, the network and asyncio around the real dispatcher."""
