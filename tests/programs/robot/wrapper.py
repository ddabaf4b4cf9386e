#!/usr/bin/env python3
"""Runs the robot, and describes each thing in its data."""
import hashlib
import os
import subprocess
from pathlib import Path

top = Path(__file__).resolve().parent
subprocess.run([top / "build/src/robot"], check=True)
for path in sorted((top / "data").rglob("*")):
    content = hashlib.sha256(path.read_bytes()).hexdigest()[:8] if path.is_file() else ""
    print(
        ascii(str(path.relative_to(top))), oct(path.lstat().st_mode), path.is_symlink() and os.readlink(path), content
    )
