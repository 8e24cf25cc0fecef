"""Listing and replacing a page's images and text objects, copy-on-write.

No graphics state is tracked here. PDFium creates one object for each painting instruction, in order, so an
index into its objects identifies an instruction.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

import pikepdf
from pikepdf import ContentStreamInlineImage, ContentStreamInstruction, Dictionary, Name, Operator

TEXT_OPERATORS = ("Tj", "TJ", "'", '"')
STREAM_ENCODING_KEYS = ("/Length", "/Filter", "/DecodeParms")

Instruction = ContentStreamInstruction | ContentStreamInlineImage


class PageContent(NamedTuple):
    """The two entries of a page dictionary that determine what it paints."""

    streams: list[pikepdf.Object]
    resources: pikepdf.Object


class ContentListing(NamedTuple):
    """What a page's instructions paint, in order, including the instructions of its forms."""

    images: list[pikepdf.Object]  # a stream, or the dictionary of an inline image
    text_object_count: int


def get_page_content(page: pikepdf.Page) -> PageContent:
    """Return the current content of `page`."""
    contents = page.obj.get(Name.Contents)
    items = contents if isinstance(contents, pikepdf.Array) else [contents]
    streams: list[pikepdf.Object] = [item for item in items if isinstance(item, pikepdf.Stream)]
    return PageContent(streams, _get_dictionary(page.obj, Name.Resources))


def list_content(page: pikepdf.Page) -> ContentListing:
    """Return the images that `page` paints, and the number of its text objects."""
    images = []
    text_object_count = 0

    def visit(content: pikepdf.Object, resources: pikepdf.Object, ancestors: tuple[Any, ...]) -> None:
        nonlocal text_object_count
        for instruction, xobject in _iterate_instructions(content, resources, ancestors):
            if isinstance(instruction, ContentStreamInlineImage):
                images.append(instruction.iimage.obj)
            elif _has_subtype(xobject, Name.Image):
                images.append(xobject)
            elif _has_subtype(xobject, Name.Form):
                visit(xobject, _get_form_resources(xobject, resources), (*ancestors, xobject.objgen))
            elif _is_text_instruction(instruction):
                text_object_count += 1

    visit(page.obj, get_page_content(page).resources, ())
    return ContentListing(images, text_object_count)


def rewrite_content(
    pdf: pikepdf.Pdf,
    page: pikepdf.Page,
    images: Mapping[int, pikepdf.Object],
    removed_text_indices: Collection[int],
) -> PageContent:
    """Return new content for `page`. No existing object is modified, not even `page`.

    Args:
        pdf: The document that owns `page` and the new objects.
        page: The page to copy from.
        images: The replacement for each index into `ContentListing.images`.
        removed_text_indices: The indices of the text objects to remove.
    """
    image_indices = count()
    text_indices = count()
    edit_count = 0

    def copy_content(
        content: pikepdf.Object, resources: pikepdf.Object, ancestors: tuple[Any, ...]
    ) -> tuple[bytes, pikepdf.Object]:
        nonlocal edit_count
        instructions = []
        xobjects: dict[str, pikepdf.Object] = {}  # only those in use, so that a replaced image is dropped
        for instruction, xobject in _iterate_instructions(content, resources, ancestors):
            if isinstance(instruction, ContentStreamInlineImage) or _has_subtype(xobject, Name.Image):
                if (image_index := next(image_indices)) in images:
                    xobject = images[image_index]
                    edit_count += 1
            elif _has_subtype(xobject, Name.Form):
                xobject = copy_form(xobject, resources, ancestors)
            elif _is_text_instruction(instruction) and next(text_indices) in removed_text_indices:
                instruction = _clear_text(instruction)
                edit_count += 1
            if xobject is not None:
                name = f"/XObject{len(xobjects)}"
                xobjects[name] = xobject
                instruction = ContentStreamInstruction([Name(name)], Operator("Do"))
            instructions.append(instruction)
        new_resources = Dictionary(dict(resources.items()) | {"/XObject": Dictionary(xobjects)})
        return pikepdf.unparse_content_stream(instructions), new_resources

    def copy_form(form: pikepdf.Object, resources: pikepdf.Object, ancestors: tuple[Any, ...]) -> Any:
        previous_edit_count = edit_count
        data, form_resources = copy_content(
            form, _get_form_resources(form, resources), (*ancestors, form.objgen)
        )
        if edit_count == previous_edit_count and Name.Resources in form:
            return form
        entries = {key: value for key, value in form.items() if key not in STREAM_ENCODING_KEYS}
        return pdf.make_stream(data, entries | {"/Resources": form_resources})

    data, resources = copy_content(page.obj, get_page_content(page).resources, ())
    return PageContent([pdf.make_stream(data)], resources)


def add_font(resources: pikepdf.Object, font: pikepdf.Object, prefix: str) -> tuple[pikepdf.Object, Name]:
    """Return a copy of `resources` that includes `font`, and the unused name that it got."""
    fonts = dict(_get_dictionary(resources, Name.Font).items())
    name = next(name for index in count() if (name := f"/{prefix}{index}") not in fonts)
    return Dictionary(dict(resources.items()) | {"/Font": Dictionary(fonts | {name: font})}), Name(name)


def _iterate_instructions(
    content: pikepdf.Object, resources: pikepdf.Object, ancestors: tuple[Any, ...]
) -> Iterator[tuple[Instruction, Any]]:
    """Yield each instruction with the XObject that it paints, or None. Skip those that viewers ignore."""
    xobjects = _get_dictionary(resources, Name.XObject)
    for instruction in pikepdf.parse_content_stream(content):
        if str(instruction.operator) != "Do":
            yield instruction, None
        elif len(instruction.operands) and isinstance(name := instruction.operands[-1], Name):
            xobject = xobjects.get(name)
            if isinstance(xobject, pikepdf.Stream) and xobject.objgen not in ancestors:
                yield instruction, xobject


def _get_dictionary(parent: pikepdf.Object, key: Name) -> pikepdf.Object:
    value = parent.get(key)
    return value if isinstance(value, Dictionary) else Dictionary()


def _get_form_resources(form: pikepdf.Object, parent_resources: pikepdf.Object) -> pikepdf.Object:
    return _get_dictionary(form, Name.Resources) if Name.Resources in form else parent_resources


def _has_subtype(xobject: pikepdf.Object | None, subtype: Name) -> bool:
    return xobject is not None and xobject.get(Name.Subtype) == subtype


def _is_text_instruction(instruction: Instruction) -> bool:
    if str(instruction.operator) not in TEXT_OPERATORS or not len(instruction.operands):
        return False
    operand = instruction.operands[-1]
    parts = operand if isinstance(operand, pikepdf.Array) else [operand]
    return any(isinstance(part, pikepdf.String) and bytes(part) for part in parts)


def _clear_text(instruction: Instruction) -> ContentStreamInstruction:
    """Empty the string and keep the operator, since two of the text operators also start a new line."""
    *other_operands, text = instruction.operands
    empty = pikepdf.Array() if isinstance(text, pikepdf.Array) else pikepdf.String("")
    return ContentStreamInstruction([*other_operands, empty], instruction.operator)
