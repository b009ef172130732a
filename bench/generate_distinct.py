"""Writes interactions whose ids are all distinct, and of 8 bytes: generate_distinct.py ROWS OUT."""

import sys
from pathlib import Path

if __name__ == "__main__":
    with Path(sys.argv[2]).open("w") as out:
        out.write("user,item,timestamp\n")
        out.writelines(f"u{row:07x},i{row:07x},{row}\n" for row in range(int(sys.argv[1])))
