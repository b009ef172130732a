"""Hosts on one switch, as network namespaces of the test's own, away from the real network."""

import os

from support.programs import run


class Host:
    def __init__(self, name, number):
        self.name, self.address = f"feederd-{os.getpid()}-{name}", f"10.77.0.{number}"
        self.prefix = ["ip", "netns", "exec", self.name]

    def ip(self, command):
        result = run("ip", "-n", self.name, *command.split())
        assert result.returncode == 0, result.stderr

    def drop(self, percent):
        """Has it lose so many of the packets that come and go."""
        rule = f"numgen random mod 100 <= {percent - 1} drop;" if percent else ""
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; {rule} }};"
            for hook in ("input", "output")
        )
        rules = f"flush ruleset\ntable inet faults {{ {' '.join(chains)} }}"
        result = run(*self.prefix, "nft", "-f", "-", input=rules)
        assert result.returncode == 0, result.stderr


class Network:
    def __init__(self):
        self.hosts = []
        self.disks = []

    def add(self, name):
        """The first is the switch. Raises PermissionError where namespaces are not allowed."""
        host = Host(name, len(self.hosts))
        if (result := run("ip", "netns", "add", host.name)).returncode:
            raise PermissionError(result.stderr)
        self.hosts.append(host)
        switch = self.hosts[0]
        if host is switch:
            host.ip("link add name switch up type bridge")
            return host
        switch.ip(
            f"link add name {name} up master switch type veth peer name eth0 netns {host.name}"
        )
        for command in (
            f"address add {host.address}/24 dev eth0",
            "link set eth0 up",
            "link set lo up",
        ):
            host.ip(command)
        return host

    def add_disk(self, parent, size):
        """A new folder in parent, with a file system of its own that has so many bytes."""
        folder = parent / f"disk{len(self.disks)}"
        folder.mkdir()
        result = run("mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
        assert result.returncode == 0, result.stderr
        self.disks.append(folder)
        return folder

    def close(self):
        for folder in self.disks:
            run("umount", "--lazy", folder)
        for host in self.hosts:
            run("ip", "netns", "delete", host.name)
