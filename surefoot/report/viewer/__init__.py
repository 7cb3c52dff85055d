"""The robot in 3D in a browser, live or from a log. It only reads."""
