"""A camera on loopback, served by FFmpeg's own HTTP server: python camera.py PORT SPEED"""

import sys
import time
from fractions import Fraction

import av
import numpy as np

FPS = 20

if __name__ == "__main__":
    port, speed = sys.argv[1], float(sys.argv[2])
    with av.open(f"http://127.0.0.1:{port}/1", "w", "mpegts", options={"listen": "1"}) as container:
        stream = container.add_stream("mpeg2video", FPS, {"g": "5"})
        stream.width, stream.height = 320, 240
        image = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)  # it fills the buffers
        print("ready", flush=True)
        for number in range(600 * FPS):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            container.mux(stream.encode(frame))
            time.sleep(1 / FPS / speed)
