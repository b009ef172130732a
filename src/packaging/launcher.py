#!python
"""Becomes the program of this script's name that the wheel carries."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("feederd")
assert package and package.origin
program = os.path.join(os.path.dirname(package.origin), "bin", os.path.basename(sys.argv[0]))
signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program would inherit that
os.execv(program, [program, *sys.argv[1:]])
