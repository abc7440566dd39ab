"""A labgrid place is switched by labgrid's own client and driver."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from rig.labgrid import labgrid
from rig.terminal import terminal


def test_a_power_cycle_goes_through_the_place_and_returns_the_boot(uartist):
    levels = []

    class Switch(BaseHTTPRequestHandler):
        def do_PUT(self):
            levels.append(self.rfile.read(int(self.headers["Content-Length"])))
            board.write(b"booting\r\nREADY\r\n" if levels[-1] == b"1" else b"")
            self.send_response(200)
            self.end_headers()

    with terminal() as board, HTTPServer(("127.0.0.1", 0), Switch) as switch:
        threading.Thread(target=switch.serve_forever, daemon=True).start()
        with labgrid(uartist.folder, {"kit": (board.path, 115_200)}, f"http://127.0.0.1:{switch.server_port}/") as lab:
            uartist.env |= lab.env
            with uartist.agent() as agent:
                agent.ok("serial_connect", port="labgrid://kit", web_port=0)
                booted = agent.ok("serial_control", action="power_cycle", ms=10, wait_for="READY")
                assert (levels, booted["output"]) == ([b"0", b"1"], "booting\nREADY")
                agent.ok("serial_disconnect")
        switch.shutdown()
