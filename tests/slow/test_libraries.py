"""The system tests, with other releases of the libraries than this machine has."""
import os
import shutil
import sys

import pytest

from support.tools import BUILD, TOP, conda, made_by, run


def copy_build(folder):
    shutil.copytree(BUILD / "bin", folder / "bin")
    for name in ("packages", "tests"):
        (folder / name).symlink_to(BUILD / name)
    return folder / "bin"


def run_tests(build, *words, **variables):
    environment = {**os.environ, "JETSON_DEBUG_BUILD": str(build), **variables}
    run(sys.executable, "-Bm", "pytest", "-q", "--tb=short", "-n4", *words, env=environment, cwd=TOP, timeout=3600)


def test_a_host_and_a_board_with_debian_13(as_root, folder):
    """libmicrohttpd 1.0 and libcurl 8.14 call back at other times than their forerunners."""
    libraries = folder / "libraries"
    shutil.copytree(made_by("make-root", "board", "trixie") / "usr/lib/x86_64-linux-gnu", libraries, symlinks=True)
    programs = copy_build(folder)
    for name in ("jetson-debug", "jetson-debug-agent"):
        loader = libraries / "ld-linux-x86-64.so.2"
        run("patchelf", "--set-interpreter", loader, "--force-rpath", "--set-rpath", libraries, programs / name)
    run_tests(folder, "tests/system", JETSON_DEBUG_SUITE="trixie")
    run_tests(folder, "tests/slow/test_engines.py", "--dist=loadfile", JETSON_DEBUG_SUITE="trixie")


@pytest.mark.parametrize("release", ["7.58", "8.5"])
def test_a_host_whose_libcurl_uses_openssl(as_root, folder, release):
    """Those are the releases of Ubuntu 18.04 and 24.04. OpenSSL is stricter than GnuTLS about a repeated write."""
    libraries = conda(f"curl-{release}") / "lib"
    run("cmake", "-S", TOP, "-B", folder / "cmake", f"-DCMAKE_EXE_LINKER_FLAGS=-L{libraries} -Wl,-rpath,{libraries}")
    run("make", "-C", folder / "cmake", f"-j{os.cpu_count()}", "jetson-debug", timeout=600)
    program = shutil.copy(folder / "cmake/bin/jetson-debug", copy_build(folder))
    assert f"{libraries}/libcurl.so.4" in run("ldd", program).stdout
    run_tests(folder, *(f"tests/system/test_{name}.py" for name in ("exec", "links", "streams")))
