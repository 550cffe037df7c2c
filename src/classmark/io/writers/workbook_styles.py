"""Append to the styles of a workbook. Existing styles keep their indices."""

from collections.abc import Collection
from copy import deepcopy

from lxml import etree

from classmark.io.formats.workbook_package import (
    CONTENT_TYPES_PART,
    Element,
    Package,
    get_relationships_part,
)

_SECTIONS = (
    "numFmts", "fonts", "fills", "borders", "cellStyleXfs", "cellXfs", "cellStyles", "dxfs",
)  # fmt: skip
_FIRST_CUSTOM_FORMAT_ID = 164
_HIGHLIGHT_FILL, _HIGHLIGHT_FONT = "FFFFF2CC", "FF000000"
_DEFAULT_STYLES = (
    '<styleSheet xmlns="{}"><fonts><font><sz val="11"/><name val="Calibri"/></font></fonts><fills>'
    '<fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/>'
    "</fill></fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellStyles>"
    '<cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)
_STYLES_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.styles+xml"


def append_child(parent: Element, local_name: str, /, **attributes: object) -> Element:
    """Append and return an element `local_name` with `attributes`, in the namespace of `parent`."""
    tag = etree.QName(etree.QName(parent).namespace, local_name)
    return etree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def insert_child(parent: Element, local_name: str, predecessors: Collection[str]) -> Element:
    """Insert and return an element `local_name` after all children named in `predecessors`.

    Excel rejects a part whose elements are not in schema order.
    """
    children = parent.iterchildren("{*}*")
    indices = [parent.index(c) for c in children if etree.QName(c).localname in predecessors]
    child = append_child(parent, local_name)
    parent.insert(max(indices, default=-1) + 1, child)
    return child


class StyleEditor:
    """Edits the styles part of `package`."""

    def __init__(self, package: Package) -> None:
        part = package.find_related_part(package.workbook_part, "styles")
        self._root = package.edit_part(part) if part else _create_styles_part(package)
        if not len(self._get_section("cellXfs")):
            self._append_entry("cellXfs", "xf", numFmtId=0, fontId=0, fillId=0, borderId=0)
        self._derived_styles: dict[tuple[str, str | None], str] = {}

    def add_number_format(self, code: str, base_style: str | None = None) -> str:
        """Return the index of a style that is `base_style` with the number format `code`."""
        if (key := (code, base_style)) not in self._derived_styles:
            styles = (section := self._get_section("cellXfs")).findall("{*}xf")
            style = deepcopy(styles[min(int(base_style or 0), len(styles) - 1)])
            if style.get("numFmtId") == (format_id := self._get_format_id(code)):
                self._derived_styles[key] = base_style or "0"
            else:
                style.attrib.update({"numFmtId": format_id, "applyNumberFormat": "1"})
                section.append(style)
                section.set("count", str(len(styles) + 1))
                self._derived_styles[key] = str(len(styles))
        return self._derived_styles[key]

    def add_highlight(self) -> str:
        """Return the index of a new conditional format with a yellow fill."""
        style = self._append_entry("dxfs", "dxf")
        append_child(append_child(style, "font"), "color", rgb=_HIGHLIGHT_FONT)
        pattern = append_child(append_child(style, "fill"), "patternFill")
        append_child(pattern, "bgColor", rgb=_HIGHLIGHT_FILL)
        return str(int(style.getparent().get("count")) - 1)

    def _get_format_id(self, code: str) -> str:
        for number_format in self._get_section("numFmts").iterfind("{*}numFmt"):
            if number_format.get("formatCode") == code:
                return number_format.get("numFmtId")
        used_ids = [int(entry.get("numFmtId", 0)) for entry in self._root.iter("{*}numFmt")]
        format_id = max([_FIRST_CUSTOM_FORMAT_ID - 1, *used_ids]) + 1
        self._append_entry("numFmts", "numFmt", numFmtId=format_id, formatCode=code)
        return str(format_id)

    def _get_section(self, name: str) -> Element:
        if (section := self._root.find(f"{{*}}{name}")) is None:
            section = insert_child(self._root, name, _SECTIONS[: _SECTIONS.index(name)])
        return section

    def _append_entry(self, section_name: str, name: str, **attributes: object) -> Element:
        entry = append_child(section := self._get_section(section_name), name, **attributes)
        section.set("count", str(len(section.findall("{*}*"))))
        return entry


def _create_styles_part(package: Package) -> Element:
    name = "xl/styles.xml"
    relationships = package.edit_part(get_relationships_part(package.workbook_part))
    base_type = relationships.find("{*}Relationship").get("Type").rpartition("/")[0]
    attributes = {"Id": "classmarkStyles", "Type": f"{base_type}/styles", "Target": "styles.xml"}
    append_child(relationships, "Relationship", **attributes)
    content_types = package.edit_part(CONTENT_TYPES_PART)
    append_child(content_types, "Override", PartName=f"/{name}", ContentType=_STYLES_CONTENT_TYPE)
    namespace = etree.QName(package.parse_part(package.workbook_part)).namespace
    package.edited_parts[name] = etree.fromstring(_DEFAULT_STYLES.format(namespace))
    return package.edited_parts[name]
