"""What the tests of the dashboard share."""

import re
import time

from harness import Case, descendants, until


class DashboardCase(Case):
    def dashboard(self, columns=100, rows=30, command="paddock", **env):
        terminal = self.terminal(command, columns, rows, **env)
        terminal.expect("1 Runs")
        return terminal

    def open_card(self, terminal):
        """Waits until its keys have woken, which it shows by drawing them in bold."""
        def is_awake():
            nonlocal pressed
            screen = terminal.screen("-e")
            # The last press may have opened a request that was just then settled.
            if "WAITING" in screen and "Wants to" not in screen and time.monotonic() > pressed + 2:
                terminal.press("a")
                pressed = time.monotonic()
            return re.search(r"\x1b\[1m(\x1b\[[\d;]*m)*n(\x1b\[[\d;]*m)* (\x1b\[[\d;]*m)*deny", screen)
        terminal.expect("WAITING")
        terminal.press("a")
        pressed = time.monotonic()
        until(is_awake, lambda: f"the card's keys on\n{terminal.screen()}")

    def await_helper(self, terminal):
        """The pid of the process that draws its output pane."""
        return until(lambda: next((pid for pid, name in descendants(int(terminal.value("pane_pid"))).items()
                                   if name == "paddock-picture"), None), "its helper")

    def allow(self, terminal):
        terminal.press("y")
        terminal.expect("? Enter confirms")
        terminal.press("Enter")

    def await_selected(self, terminal, text):
        terminal.await_screen(lambda screen: re.search(rf"^. > .*{text}", screen, re.M),
                              f"{text} selected")

    def pid_of(self, terminal):
        return next(pid for pid, name in descendants(int(terminal.value("pane_pid"))).items()
                    if name == "paddock")
