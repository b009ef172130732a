"""Running a program on a terminal of its own."""

import fcntl
import os
import select
import struct
import subprocess
import termios

from support.programs import wait_for


class Terminal:
    """What a program writes reaches the other end late and in pieces, so one read will not do."""

    def __init__(self, *command, columns=80, rows=24):
        self._ours, self._theirs = os.openpty()
        fcntl.ioctl(self._theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.original_settings = self.settings
        self.shown = b""
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self._theirs)
        self.process = subprocess.Popen(list(map(str, command)), **streams)

    @property
    def settings(self):
        return termios.tcgetattr(self._ours)

    def press(self, keys):
        os.write(self._ours, keys)

    def _read(self):
        while select.select([self._ours], [], [], 0)[0]:
            self.shown += os.read(self._ours, 65536)
        return self.shown

    def wait_until_shown(self, text):
        wait_for(lambda: text in self._read())

    def finish(self):
        """Waits for the program to end, and gives all that it wrote."""
        wait_for(lambda: self._read() is not None and self.process.poll() is not None)
        end = b"<the program has ended>"
        os.write(self._theirs, end)
        self.wait_until_shown(end)
        return self.shown.removesuffix(end)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)
