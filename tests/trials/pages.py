"""Reads a page back without a browser."""

import base64
import json
import re
import zlib
from html.parser import HTMLParser

import numpy as np

MARKUP = '</script><img src=x onerror="document.title=1"> {{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)
        found = re.findall(r"^const (FIGURES|CHARTS|TIMELINE) = (.*);$", html, re.MULTILINE)
        data = {name: json.loads(text) for name, text in found}
        self.figures, self.charts, self.timeline = map(data.get, ("FIGURES", "CHARTS", "TIMELINE"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.tags and self.tags[-1] not in ("script", "style"):
            self.text += data + " "

    def samples(self, name, part, recording=0):
        """Times and values of a series' `thinned` or `full` part."""
        data = zlib.decompress(base64.b64decode(self.timeline["packed"]))
        return [
            np.frombuffer(data, np.uint8, length * size, offset)
            .reshape(size, length)
            .T.copy()
            .view(f"<f{size}")
            .ravel()
            for offset, length, size in self.timeline["recordings"][recording]["series"][name][part]
        ]
