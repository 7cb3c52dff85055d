"""Control loops, and the processes, clocks and links that drive them in real time."""
