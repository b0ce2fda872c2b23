"""Runs a Ray cluster of two nodes, and prints its address, until standard input closes."""

import sys

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    cluster = Cluster()
    node = {"num_cpus": 2, "node_ip_address": "127.0.0.1", "resources": {"TPU": 0}}
    try:
        cluster.add_node(**node, include_dashboard=False)
        cluster.add_node(**node)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
