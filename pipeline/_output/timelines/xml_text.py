"""What the two XML formats share."""

from xml.etree.ElementTree import Element, indent, tostring

from pipeline._output.timelines.timeline import SIGNATURE


def document(root: Element) -> str:
    indent(root)
    head = f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n<!-- {SIGNATURE} -->\n'
    return f"{head}{tostring(root, encoding='unicode')}\n"
