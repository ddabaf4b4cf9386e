"""A copy of tests/programs/robot in the host's folder."""
import shutil

from .tools import PROGRAMS, run


class Project:
    def __init__(self, host, *definitions):
        self.host, self.top = host, shutil.copytree(PROGRAMS / "robot", host.folder / "robot")
        run("cmake", "-S", self.top, "-B", self.top / "build", *definitions)
        self.edit()

    def edit(self, name=None, old="", new=""):
        """Changes a source, and builds."""
        if name:
            text = (self.top / name).read_text()
            assert old in text
            (self.top / name).write_text(text.replace(old, new))
        run("make", "-C", self.top / "build")

    def __call__(self, *arguments, **options):
        return self.host(*arguments, **{"cwd": self.top, **options})


def script(path, text, interpreter="/bin/sh"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{interpreter}\n{text}\n")
    path.chmod(0o755)
    return path
