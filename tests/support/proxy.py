"""A slow link on loopback."""
import socket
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
