"""An upload arrives whole or not at all, within a quota."""
import hashlib
import os
from urllib.parse import quote

import pytest

from support.tools import wait_until

pytestmark = pytest.mark.feature("Files and results")
TOP = "/home/nvidia/.cache/jetson-debug/uploads"


def put(api, name, content, digest=None):
    return api.call("PUT", f"/files/{quote(name)}?sha256={digest or hashlib.sha256(content).hexdigest()}", content)


def test_a_failed_upload_leaves_the_earlier_copy(orin):
    orin.configure("upload-quota-mb = 8")
    orin.sh("install -d -o nvidia /home/nvidia/.cache; mount -t tmpfs -o size=4m,uid=1000 tmpfs /home/nvidia/.cache")
    try:
        api = orin.api()
        path = put(api, "a/app", b"earlier").json["path"]
        assert put(api, "a/app", b"later", "0" * 64).problem == (400, "bad-request")
        assert put(api, "a/app", bytes(9 << 20)).problem == (413, "too-large")
        full = put(api, "a/app", bytes(6 << 20))
        assert full.problem == (507, "disk-full") and "disk is full" in full.json["detail"]
        orin.assert_clean()
        for ending in ("hang up", "kill"):
            cut = api.send("PUT", f"/files/a/app?sha256={'0' * 64}", bytes(1 << 20), {"Content-Length": str(2 << 20)})
            wait_until(lambda: len(orin.session_processes()) == 2)
            if ending == "kill":
                orin.kill_together(orin.session_processes())
            cut.close()
            orin.assert_clean()
        assert orin.board.path(path).read_bytes() == b"earlier" and orin.sh(f"ls -A {TOP}/a").stdout == "app\n"
    finally:
        orin.sh("umount -l /home/nvidia/.cache")


def test_old_uploads_make_way_but_not_one_in_use(orin, stage):
    orin.configure("upload-quota-mb = 3")
    api, program = orin.api(), (stage / "spin").read_bytes()
    path = api.call(
        "PUT", f"/files/running/spin?executable=1&sha256={hashlib.sha256(program).hexdigest()}", program
    ).json["path"]
    api.start(program=path)
    for age, name in ((40, "ancient"), (3, "old"), (2, "recent")):
        put(api, f"{name}/data", bytes(1 << 20 if age < 40 else 1))
        orin.sh(f"touch -d '{age} days ago' {TOP}/{name}; touch -d '99 days ago' {TOP}/running")
    assert put(api, "new/data", bytes(1 << 20)).status == 201
    assert orin.sh(f"ls -A {TOP}").stdout.split() == ["new", "recent", "running"]
    assert api.post("/files", folder="new", files=[{"name": "b", "size": 3 << 20, "sha256": "0" * 64}]).problem == (
        413,
        "too-large",
    )


@pytest.mark.parametrize("name", ["a/../../../../../.profile", "../x", "a//etc/passwd", "a/", "a", "a/./b"])
def test_a_name_cannot_leave_its_folder(orin, name):
    assert put(orin.api(), name, b"x").problem == (400, "bad-request")


def test_any_other_name_arrives_intact_and_an_account_needs_no_home(orin):
    name = "sub dir/$(touch x) 'a' \"b\"\n%41?größe+#"
    assert put(orin.api(), f"a/{name}", b"").json["path"] == f"{TOP}/a/{name}"
    path = put(orin.api("other"), "a/b", os.urandom(5 << 20)).json["path"]
    assert orin.sh(f"stat -c '%U %s' {path}").stdout == f"other {5 << 20}\n"
