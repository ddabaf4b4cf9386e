"""check, inspect and explain: their time, and how it grows with ten times the work."""
import json
import shutil

from support.tools import CLI, PROGRAMS, compile_c, conda, run


def measure(folder, *arguments):
    """The median in milliseconds, and the peak in MB."""
    done = run("/usr/bin/time", "-f", "%M", CLI, *arguments, check=False)
    assert done.returncode in (0, 1, 3) and done.stdout, done.stderr
    run(
        "hyperfine",
        "-Ni",
        "--warmup=1",
        "--max-runs=40",
        "--min-runs=3",
        "--export-json",
        folder / "times",
        " ".join(map(str, [CLI, *arguments])),
    )
    return (
        json.loads((folder / "times").read_text())["results"][0]["median"] * 1000,
        int(done.stderr.split()[-1]) * 1024 / 1e6,
    )


def compare(record, what, sizes, measure_one, target=None):
    results = [measure_one(size) for size in sizes]
    record(
        what,
        "; ".join(f"{size}: {time:.1f} ms, {memory:.1f} MB" for size, (time, memory) in zip(sizes, results)),
        target and f"20 ms at {sizes[target - 1]}",
        target and results[target - 1][0] < 20,
    )


def test_check(simulate, folder, record):
    def with_processes(count):
        board = simulate("orin-jetpack6", *(f"file /proc/{1000 + pid}/comm worker" for pid in range(count)))
        return measure(folder, "check", "--root", board.root)

    compare(record, "check, by processes", [300, 3000], with_processes, 1)


def test_inspect(folder, record):
    nvcc = conda("cuda-nvcc-12.2") / "bin"

    def of_size(megabytes):
        run(
            nvcc / "nvcc",
            "-ccbin",
            next(nvcc.glob("*-gnu-g++")),
            "-g",
            "-G",
            PROGRAMS / "kernel.cu",
            "-o",
            folder / "app",
        )
        # Real device code, repeated: one source file's container for every 200 kB, the rest debug data.
        run("objcopy", "-O", "binary", "--only-section=.nv_fatbin", folder / "app", folder / "one")
        (folder / "many").write_bytes((folder / "one").read_bytes() * (megabytes * 5))
        run(
            "sh", "-c", f"head -c {megabytes * 10**6 - (folder / 'many').stat().st_size} /dev/urandom > {folder}/filler"
        )
        run(
            "objcopy",
            "--rename-section",
            ".nv_fatbin=.old",
            "--add-section",
            f".filler={folder}/filler",
            folder / "app",
        )
        run("objcopy", "--add-section", f".nv_fatbin={folder}/many", folder / "app")
        assert "built with -G" in run(CLI, "inspect", "--verbose", folder / "app", check=False).stdout
        return measure(folder, "inspect", folder / "app")

    compare(record, "inspect, by MB", [50, 500], of_size, 2)

    def with_libraries(count):
        one = compile_c("plugin", folder / "one.so", "-shared", "-fPIC")
        for number in range(count):
            shutil.copy(one, folder / f"lib{number}.so")
        return measure(
            folder,
            "inspect",
            compile_c(
                "hello",
                folder / "app",
                f"-Wl,--no-as-needed,-rpath,{folder}",
                f"-L{folder}",
                *(f"-l{number}" for number in range(count)),
            ),
        )

    compare(record, "inspect, by libraries", [100, 1000], with_libraries)


def test_explain(folder, record):
    line = b'=library-loaded,id="/usr/lib/libx.so"\r\n'
    line += b'&"Reading /usr/lib/libx.so from remote target...\\n"\n\033[32m(cuda-gdb)\033[0m\n'

    def of_size(megabytes):
        (folder / "log").write_bytes(line * (megabytes * 10**6 // len(line)))
        return measure(folder, "explain", folder / "log")

    compare(record, "explain, by MB", [10, 100], of_size)
