import re
from html import unescape

import pytest


@pytest.fixture
def words():
    """What a reader sees of a page, or of a part of one, on one line."""

    def read(html):
        visible = re.sub(r"<(style|svg)\b.*?</\1>", " ", html, flags=re.S)
        return " ".join(unescape(re.sub(r"<[^>]+>", " ", visible)).split())

    return read
