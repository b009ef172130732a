"""Reaching a daemon or its replicas: sockets, keys, replies, timeouts and failover."""
