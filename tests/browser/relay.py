"""A link on loopback that can stall, as a tunnel over Wi-Fi does."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from select import select


@contextmanager
def relay(port):
    """Yields its address, and an event without which nothing flows, though nothing closes."""
    flowing = threading.Event()
    flowing.set()

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
                other = {far: self.request, self.request: far}
                while data := (ready := select(list(other), [], [])[0][0]).recv(65536):
                    flowing.wait()
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", flowing
        finally:
            flowing.set()
            server.shutdown()
