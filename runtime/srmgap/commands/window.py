"""`--show`: a live view on Tk, since the OpenCV that servers can install has no windows."""

import threading

import cv2
import numpy as np

from srmgap.errors import SrmgapError
from srmgap.verdict.result import Result


class Window:
    """Q, Escape or closing it ends the run. On a still picture it waits for a key."""

    def __init__(self, stop: threading.Event) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise SrmgapError("--show needs Tk: apt install python3-tk") from error
        try:
            self._root = tkinter.Tk(className="srmgap")
        except tkinter.TclError as error:
            raise SrmgapError(f"--show needs a display ({error}); --save works without") from error
        self._stop, self._key_pressed = stop, threading.Event()
        self._picture = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack()
        self._root.protocol("WM_DELETE_WINDOW", stop.set)
        self._root.bind("<Key>", lambda key: self._on_key(key.keysym))

    def show(self, result: object) -> None:
        if not isinstance(result, Result):
            return
        canvas = result.plot()
        screen = self._root.winfo_screenwidth(), self._root.winfo_screenheight()
        scale = min(0.9 * screen[0] / canvas.shape[1], 0.9 * screen[1] / len(canvas))
        if scale < 1:
            canvas = np.asarray(cv2.resize(canvas, None, fx=scale, fy=scale))
        age = "" if result.frame is None else f", age {result.age * 1e3:.0f} ms"
        self._root.title(f"{result.backend} {result.timings.get('inference', 0):.1f} ms{age}")
        self._picture.configure(data=cv2.imencode(".ppm", canvas)[1].tobytes())
        self._key_pressed.clear()
        self._root.update()
        while result.frame is None and not self._key_pressed.is_set() and not self._stop.wait(0.03):
            self._root.update()

    def close(self) -> None:
        self._root.destroy()

    def _on_key(self, name: str) -> None:
        (self._stop if name in ("q", "Escape") else self._key_pressed).set()
