"""A stripped program and library, and their debug files as a distribution packages them."""
import re
import shutil

from .tools import PROGRAMS, run


def line_in(name, text):
    lines = (PROGRAMS / name).read_text().splitlines()
    return f"{name}:{next(number for number, line in enumerate(lines, 1) if text in line)}"


IN_LIBRARY, IN_PROGRAM = line_in("shipped.c", "in the library"), line_in("shipped.c", "in the program")


def build(top, *flags):
    """Gives the two files, unstripped. Their sources are said to be in /usr/src/debug."""
    top.mkdir(parents=True)
    shutil.copy(PROGRAMS / "shipped.c", top)
    gcc = ["gcc", "-g", "-gdwarf-4", f"-fdebug-prefix-map={top}=/usr/src/debug/shipped-1.0", "shipped.c", *flags]
    run(*gcc, "-DLIBRARY", "-shared", "-fPIC", "-o", "libmeasure.so", cwd=top)
    run(*gcc, "-o", "shipped", "-L.", "-lmeasure", "-Wl,-rpath,$ORIGIN", cwd=top)
    return [top / "shipped", top / "libmeasure.so"]


def split(path, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", path, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", path)
    return debug_file


def package(files, root):
    """Strips them, and lays out below the root what their debug package has."""
    shared = "/usr/lib/debug/.dwz/shipped.debug"
    (root / shared[1:]).parent.mkdir(parents=True)
    run("dwz", "-m", root / shared[1:], "-M", shared, *files)
    for path in files:
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]
        split(path, root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    (root / "usr/src/debug/shipped-1.0").mkdir(parents=True)
    shutil.move(files[0].parent / "shipped.c", root / "usr/src/debug/shipped-1.0")
    return root


def deploy(orin, files):
    for path in files:
        orin.put(path, f"/opt/shipped/{path.name}")
    return orin.spawn("/opt/shipped/shipped forever")
