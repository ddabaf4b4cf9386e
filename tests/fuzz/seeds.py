#!/usr/bin/env python3
"""Writes a starting corpus for each fuzzer: seeds.py DIR."""
import struct
import sys
from pathlib import Path


def entry(kind, flags, payload):
    return (
        struct.pack("<HHIQIIHHIIIQ16x4s", kind, 257, 68, len(payload), 0, 0, 7, 8, 87, 64, 4, flags, b"k.cu") + payload
    )


def container(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def frame(kind, payload):
    return kind + struct.pack(">I", len(payload)) + payload


FILE = (
    frame(b"e", struct.pack("<cHQqI", b"f", 0o644, 3, 0, 0) + b"a\0s\0\0")
    + frame(b"b", b"abc")
    + frame(b"h", b"0" * 64)
)
STORED = sorted(Path(__file__).parent.parent.glob("stored/**/*"))
CUBIN = b"\x7fELF" + bytes(16) + b"\x7a\0\0\0.text.k tools, release 13.0"
SEEDS = {
    "fatbin": [
        container(entry(2, 0x11, CUBIN)) + container(entry(2, 0x2013, b"\xf0\x20" + CUBIN), entry(1, 0x8013, b"x"))
    ],
    "image": [Path("/bin/true").read_bytes()],
    "board": [
        b"nvidia,p3768\0nvidia,tegra234\0",
        b"# R36 (release), REVISION: 4.3, GCID: 1\n",
        b"TEGRA_CHIPID 0x23\n",
        b'{"cuda": {"version": "12.6.1"}, "cuda_gdb": {"version": "12.6"}}',
        "CUDA Version 10.2.3".encode("utf-16"),
        b"NVIDIA (R) cuda-gdb 12.9",
        b"glibc-ld.so.cache1.1\1" + bytes(27) + struct.pack("<III12x", 0, 72, 72) + b"libcuda.so.1\0",
    ],
    "config": [
        b"version = 1\nlisten-port = 2346 # x\nlisten-root='yes'\nhost-names = a, b\ntoolkit = /opt\nlink-timeout=3\n"
    ],
    "crash": [
        *(path.read_bytes().replace(b"{guilty}", b"7") for path in Path(__file__).parent.parent.glob("driver-lines/*")),
        b"Killed process 7 (a) total-vm:1kB, anon-rss:1kB, UID:0\na: Failed with result 'signal'.\n"
        b"a: Main process exited, code=killed, status=9/KILL\nNVRM: Xid (PCI:0): 31, pid=7, name=a, faulted @ 0x0.\n",
        b"1 2 0:3 / / rw - overlay overlay rw,lowerdir=l/A:/b,upperdir=/c\n1000-2000 r-xp 0 08:01 5 /bin/true\n",
        Path("/bin/true").read_bytes()[:2000].replace(b"\3\0>\0", b"\4\0>\0", 1),
    ],
    "log": [b'&"\\e[31mCUDBG_ERROR_INVALID_\\n"\n\033[0mDEVICE \\342\\200', "Can’t kill process\r\n".encode("utf-16")],
    "packets": [
        b"+$qSupported:multiprocess+#00$vCont;c#00noise\n$W0* #00%Stop:X0b#00$1f:6162,:63#00\3",
        b'$l<library name="/a&amp;}\x03.so" lm="1"/>#00',
    ],
    "archive": [frame(b"r", FILE + frame(b"s", b"\x0c" + bytes(32))) + frame(b"z", b"\x28\xb5\x2f\xfd\x20\0\1\0\0")],
    "ledger": [
        b"$Z0,1000,1#00$OK#00$G" + b"11" * 300 + b"#00$" + b"22" * 300 + b"#00$vCont;c#00$T0bthread:p1.2;#00",
        b"$qSymbol::#00$qSymbol:6375#00\3$T11#00$QProgramSignals:11;#00$c1000-2000#00$vKill;1#00$W0;process:1#00",
    ],
    "relay": [
        b"$QStartNoAckMode#00$OK#00$c#00%jd.ranges:c1000-2000,s7000-8000#00$T05thread:p1.1;#00$g#00$00#00$m1000,4#00"
        b"$01020304#00$Z0,1000,1#00$OK#00$qSymbol::#00$qSymbol:61#00$qSymbol:10:61#00$OK#00$vRun;#00$T05exec:2f61;#00",
        b'$qXfer:libraries-svr4:read::0,fff#00$l<library name="/a.so" l_ld="0x10"/>#00%jd.output:6162#00',
    ],
    "stdio": [frame(b"0", b"a\3b") + frame(b"a", b"3") + frame(b"w", b"24 80") + frame(b"c", b"1") + frame(b"y", b"1")],
    "stored": [
        *(path.read_bytes() for path in STORED if path.is_file() and path.stat().st_size < 4096),
        b'// Mine.\n{"configurations": [{"name": "app", "args": ["]"]}, /* */ ]}',
        Path("/bin/true").read_bytes().replace(b"\3\0>\0", b"\4\0>\0", 1),
    ],
    "wire": [
        b"7-inferior-tty-set /dev/pts/1\n-file-exec-and-symbols a\n",
        b'{"Id": "' + b"0" * 64 + b'", "Name": "/a", "State": {"Running": true, "Pid": 1}}',
        b"D\0\0\0\2hiZ\0\0\0\0",
        b'{"program": "/a", "args": ["b"], "env": {"A": "b"}, "toolkit": "12.6", "listen": true}',
        b'{"folder": "a", "files": [{"name": "b", "size": 1, "sha256": "' + b"0" * 64 + b'"}]}',
        b'{"verdict": "ready", "privilege": {"needs": "groups", "groups": ["a"]}, "checks": [{"id": "gpu.driver", '
        b'"state": "fail", "summary": "s", "evidence": ["e"], "fix": {"advice": "a", "commands": ["c"]}}]}',
    ],
}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
