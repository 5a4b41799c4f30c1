"""Lets rounds that need one core run side by side, and gives the others the whole machine."""

import threading


class Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._sharing = 0
        self._claims = 0  # of the whole machine, the one that has it included
        self._is_taken = False

    def enter(self, whole: bool) -> None:
        with self._changed:
            if whole:
                self._claims += 1
                self._changed.wait_for(lambda: not (self._sharing or self._is_taken))
                self._is_taken = True
            else:
                self._changed.wait_for(lambda: not self._claims)
                self._sharing += 1

    def leave(self, whole: bool) -> None:
        with self._changed:
            if whole:
                self._claims -= 1
                self._is_taken = False
            else:
                self._sharing -= 1
            self._changed.notify_all()
