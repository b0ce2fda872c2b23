"""Runs a Ray cluster of two nodes, and prints its two addresses, until standard input closes."""

import socket
import sys

from ray.cluster_utils import Cluster

from kerastok.dataset.ray_runtime import keeping_to_this_machine

if __name__ == "__main__":
    cluster = Cluster()
    node = {"num_cpus": 2, "node_ip_address": "127.0.0.1", "resources": {"TPU": 0}}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    try:
        with keeping_to_this_machine():
            cluster.add_node(**node, ray_client_server_port=port)
            cluster.add_node(**node)
        print(cluster.address, f"ray://127.0.0.1:{port}", flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
