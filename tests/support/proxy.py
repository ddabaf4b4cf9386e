"""Links on loopback: a slow one, and one that is reset."""
import contextlib
import select
import socket
import struct
import threading
import time


class Throttle:
    """Forwards a port at about 6 MB/s. With `cut_after`, it drops each connection once that much has come back."""

    def __init__(self, host, port, cut_after=None):
        self.target, self.cut_after = (host, port), cut_after
        self.listener = socket.create_server(("127.0.0.1", 0))

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self.listener.getsockname()[1]

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        try:
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(self.target)
                for arguments in ((near, far, None), (far, near, self.cut_after)):
                    arguments[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.copy, args=arguments, daemon=True).start()
        except OSError:
            pass

    @staticmethod
    def copy(source, sink, limit):
        try:
            total = 0
            while (data := source.recv(65536)) and not (limit and total > limit):
                total += len(data)
                time.sleep(len(data) / 6e6)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass


class Resetter:
    """Forwards a port. Each new connection takes the first of `budgets`, and is reset at both ends once that many bytes
    have passed, in the two directions together. While it is `shut`, each is reset at once."""

    def __init__(self, host, port):
        self.target, self.budgets, self.resets, self.shut, self.round = (host, port), [], 0, False, 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.threads = []

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def reset(self):
        """All that are open."""
        threads, self.threads = self.threads, []
        self.round += 1
        for thread in threads:
            thread.join()

    def cut(self):
        """Until `shut` is cleared."""
        self.shut = True
        self.reset()

    def accept(self):
        with contextlib.suppress(OSError):
            while near := self.listener.accept()[0]:
                budget = 0 if self.shut else self.budgets.pop(0) if self.budgets else 1 << 60
                thread = threading.Thread(target=self.carry, args=(near, budget, self.round), daemon=True)
                thread.start()
                self.threads.append(thread)

    def carry(self, near, budget, born):
        with near, socket.create_connection(self.target) as far:
            other, queued = {near: far, far: near}, {near: b"", far: b""}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                end.setblocking(False)
            with contextlib.suppress(OSError):
                while (budget or any(queued.values())) and born == self.round:
                    readers = [end for end in other if budget and not queued[other[end]]]
                    readable, writable, _ = select.select(readers, [end for end in other if queued[end]], [], 0.02)
                    for end in writable:
                        queued[end] = queued[end][end.send(queued[end]):]
                    for end in readable[:1]:
                        queued[other[end]] = end.recv(min(budget, 65536))
                        budget -= len(queued[other[end]])
                        if not queued[other[end]]:
                            return
            self.resets += not budget
            for end in other:
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
