"""The agent over a long life."""
import os

from support.tools import memory_kb, wait_until


def test_a_thousand_sessions_leave_the_agent_flat(serve, stage):
    agent = serve(before=["env", "ASAN_OPTIONS=quarantine_size_mb=1:thread_local_quarantine_size_kb=64"])
    api, pid, marks = agent.api(), agent.process.pid, []
    idle = len(os.listdir(f"/proc/{pid}/fd"))
    for count in range(1, 1001):
        session = api.start(program=str(stage / "hello"))
        with api.upgrade(session) as remote:
            remote.ask("?")
        if count in (300, 1000):
            api.ended(session)
            wait_until(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= idle + 2)
            marks.append(memory_kb(pid))
    assert marks[1] < marks[0] * 1.1, marks
    assert len(api.get("/sessions").json["sessions"]) == 64
