from xml.etree import ElementTree

import numpy as np

from mocap.view import svg


def test_ticks_stand_where_their_values_are_drawn():
    chart = ElementTree.fromstring(svg.coverage("a<b", (1000, 800), np.array([[400.0, 200.0]]), np.ones((1, 2))))
    labels = [(each.text, each.get("x"), each.get("y")) for each in chart.iter("text")]
    assert any(each.get("d") == "M100.0 50.0L100.0 50.0" for each in chart.iter("path"))
    assert ("400", "100.0", "216.0") in labels  # Below the frame.
    assert ("200", "-6.0", "54.0") in labels  # Left of it, counted from the top.
    assert chart.find("figcaption").text.startswith("a<b")
