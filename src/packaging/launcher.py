#!python
"""Runs a program that the wheel carries inside the package.

The wheel installs this script under the name of each program, and the name picks the program.
"""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("feederd")
assert package and package.origin
program = os.path.join(os.path.dirname(package.origin), "bin", os.path.basename(sys.argv[0]))
# Python ignores SIGPIPE, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.environ.setdefault("FEEDERD_PYTHON", sys.executable)  # for pretrained tokenizers
os.execv(program, [program, *sys.argv[1:]])
