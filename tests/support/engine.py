"""A real container engine on the test board, and a small image for it."""
import shlex
import shutil
import tempfile

from boards.lay_out import Board

from . import gpu
from .orin import DRIVER
from .target import TARGET
from .tools import compile_c, wait_until

IMAGE = "localhost/robot"
CUDA_NODES = ["/dev/nvmap", "/dev/dri/renderD128"] + [
    f"/dev/nvgpu/igpu0/{name}" for name in ("power", "ctrl", "as", "channel", "tsg")
]
CUDA_NODES += ["/dev/nvhost-ctrl"] * (TARGET.l4t < "36")
DEBUG_NODE = "/dev/nvgpu/igpu0/dbg"
DRIVER_FILES = ["libcuda.so.1", "libnvidia-ptxjitcompiler.so.1", "simulated-gpu", "ptxas"]
BACKEND = "libcudadebugger.so.1"
TOOLS = "sh bash cat env id ls sleep touch grep ln mkdir unshare"
# Besides those of the tools: what NVIDIA's programs need.
LIBRARIES = "m.so.6 dl.so.2 pthread.so.0 rt.so.1 util.so.1 thread_db.so.1 stdc++.so.6 gcc_s.so.1"
# What the image has of CUDA: no newer than the board's driver.
IMAGE_CUDA = "11.2" if TARGET.l4t < "36" else min(TARGET.debugger, "12.6")
# The board's toolkit, as if it were the image's.
OWN_DEBUGGER = " ".join(f"-v {path}:{path}:ro" for path in ("/usr/local", "/opt/cuda-gdb", "/opt/cuobjdump"))


def make_image(orin):
    """A tar file on the board, made of its programs. It has user app, the libraries of CUDA with no debugger, and
    /opt/station with its library."""
    tree = Board(tempfile.mkdtemp(prefix="image-", dir="/var/tmp")).apply(
        f"""user root 0
        user app 1500
        folder / 755
        folder /bin
        link /usr/bin ../bin
        folder /tmp 1777
        folder /home/app
        folder /srv
        folder /run/simulated-gpu 1777
        file /var/lib/dpkg/status
        file /usr/local/cuda-{IMAGE_CUDA}/lib64/libcudart.so.{IMAGE_CUDA[:2]} 'a stand-in'
        link /usr/local/cuda cuda-{IMAGE_CUDA}
        file /etc/ld.so.conf '{DRIVER}\\n/opt/motor\\n'"""
    )
    library = compile_c("station", tree.path("/opt/motor/libmotor.so"), "-shared", "-fPIC", "-DLIBRARY")
    compile_c("station", tree.path("/opt/station"), f"-L{library.parent}", "-lmotor")
    shutil.copy(gpu.compile_cuda("pipeline"), tree.path("/opt/pipeline"))
    # As in NVIDIA's images, the loader knows of a driver that is not there.
    for name in (*DRIVER_FILES[:2], BACKEND):
        shutil.copy(gpu.build() / "libcuda.so.1", tree.path(f"{DRIVER}/{name}"))
    orin.put_folder(tree.root, "/var/tmp/image")
    # One debugger has a loader of its own, which must be where it says.
    orin.sh(
        f"""set -e; cd /var/tmp/image; cp $(which {TOOLS}) bin; chown 1500:1500 home/app
        cp --parents -L $(ldd bin/* | grep -oP '\\s\\K/\\S+' | sort -u) $(find /opt/cuda-gdb/lib -name 'ld-linux*') .
        for name in {LIBRARIES}; do cp --parents -L $(ldconfig -p | sed -n "s/^.lib$name .*=> //p") .; done
        ldconfig -r .; rm -r .{DRIVER}; tar -cf ../image.tar .; rm -r ../image"""
    )
    return "/var/tmp/image.tar"


class Engine:
    def __init__(self, board, name="podman", user=None):
        self.board, self.name, self.user = board, name, user

    def __call__(self, words, **options):
        # Without root, a container stays in the cgroup of its caller, so that must be one of the board's.
        login = f"echo $$ >/sys/fs/cgroup/init.scope/cgroup.procs; runuser -u {self.user} -- env "
        login += f"XDG_RUNTIME_DIR=/run/user/$(id -u {self.user}) "
        return self.board.sh(f"cd /; {login if self.user else ''}{self.name} {words}", **options).stdout.strip()

    def prepare(self):
        self.board.board.file(
            "/etc/containers/containers.conf",
            '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            "[containers]\nkeyring = false\npids_limit = 0\n",
        )
        self.board.board.file(
            "/etc/containers/storage.conf",
            '[storage]\ndriver = "vfs"\nrunroot = "/run/containers/storage"\n'
            'graphroot = "/var/lib/containers/storage"\n',
        )
        self(f"import {make_image(self.board)} {IMAGE}")
        return self

    def gpu_flags(self, without=()):
        """What NVIDIA's runtime would pass, and the groups that open it."""
        groups = self.board.board.table("group")
        flags = {node: f"--device {node}" for node in (*CUDA_NODES, DEBUG_NODE)}
        flags |= {name: f"-v {DRIVER}/{name}:{DRIVER}/{name}:ro" for name in (*DRIVER_FILES, BACKEND)}
        flags |= {name: f"--group-add {groups[name][2]}" for name in ("video", "render", "debug")}
        return " ".join(flag for name, flag in flags.items() if name not in without)

    def run(self, command="/opt/station", flags="", name="robot", user="app", gpu=True, without=()):
        """Returns the board's pid of its first process."""
        self(
            f"run -d --name {name} --network none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --user {user} "
            f"-e PATH=/bin -e ROBOT=seven -w /srv {self.gpu_flags(without) if gpu else ''} {flags} {IMAGE} {command}"
        )
        return int(self(f"container inspect -f '{{{{.State.Pid}}}}' {name}"))

    def sh(self, script, name="robot", **options):
        return self(f"exec {name} sh -c {shlex.quote(script)}", **options)

    def processes(self, pid):
        """The command lines of all that share the first process's pids."""
        lines = self.board.sh("ps -eww -o pidns=,pid=,args=").stdout.splitlines()
        rows = [line.split(None, 2) for line in lines]
        (space,) = {row[0] for row in rows if int(row[1]) == pid}
        return [row[2] for row in rows if row[0] == space]

    def assert_turning(self, pid):
        """/opt/station runs on, and nothing else is in its container."""
        self.board.assert_clean()
        # It does not reap the orphans that a killed keeper leaves.
        wait_until(
            lambda: sum("defunct" not in each for each in self.processes(pid)) == 1, what=lambda: self.processes(pid)
        )
        turns = self.board.board.path(f"/proc/{pid}/root/tmp/turns")
        before = int(turns.read_text())
        wait_until(lambda: int(turns.read_text()) > before + 10)

    def remove(self, *names):
        self(f"rm -f {'-t 0' if self.name == 'podman' else ''} {' '.join(names)}")

    def clear(self):
        names = self("ps -aq").split()
        if names:
            self.remove(*names)
        self.board.board.remove("/var/cache/jetson-debug")
