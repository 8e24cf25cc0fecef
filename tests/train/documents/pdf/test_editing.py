import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name, pdfa
from PIL import Image, ImageFont

from degradations.common.errors import InputError
from degradations.common.filesystem import hash_file
from fonts import BUNDLED_FONTS
from train.documents import document as document_module
from train.documents import restore_document
from train.restoration import restore_page


@pytest.fixture
def measure_gain(poppler, sharp_page):
    def render(path):
        pixels = poppler.render(path, dpi=1200)[:2160, :2880, 0]
        return cv2.resize(pixels, sharp_page.shape[::-1], interpolation=cv2.INTER_AREA)[:420]

    def measure_gain(source, result):
        return cv2.PSNR(render(result), sharp_page[:420]) - cv2.PSNR(render(source), sharp_page[:420])

    return measure_gain


def list_image_streams(path):
    with pikepdf.open(path) as pdf:
        streams = (item for item in pdf.objects if isinstance(item, pikepdf.Stream))
        return sorted(stream.read_raw_bytes() for stream in streams if stream.get("/Subtype") == "/Image")


def test_restore_sharpens_a_scan_and_keeps_everything_else(
    marconet, builder, poppler, measure_gain, scan, scan_lines, tmp_path
):
    note = Dictionary(Subtype=Name.Text, Rect=[0, 0, 1, 1], Contents="note", F=2)
    builder.add_page(builder.paint_image(scan) + builder.paint_text("Scanned by an app"), Annots=[note])
    builder.add_page(builder.paint_text("Typed text"), Resources=Dictionary(Font=builder.resources.Font))
    with builder.pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    encryption = pikepdf.Encryption(owner="owner", user="", allow=pikepdf.Permissions(extract=False))
    source = builder.save(tmp_path / "scan.pdf", encryption=encryption)
    result = tmp_path / "out" / "scan.pdf"

    console = marconet("restore", source, "--out", result.parent)

    assert "2 pages (1 without a scan and unchanged), 4 lines restored." in console.stderr
    assert console.stdout == ""
    with pikepdf.open(result) as after, pikepdf.open(source) as before:
        assert after.check_pdf_syntax() == []
        assert [page.mediabox for page in after.pages] == [page.mediabox for page in before.pages]
        assert after.pages[1].Contents.read_bytes() == before.pages[1].Contents.read_bytes()
        assert after.pages[0].Annots[0].Contents == "note"
        assert after.open_outline().root[0].title == "Second"
        assert not after.allow.extract
        assert [image.ColorSpace for image in after.pages[0].get_images().values()] == ["/DeviceGray"]
    assert len(list_image_streams(result)) == 1
    assert poppler.extract_lines(result) == [*scan_lines, "Scanned by an app"]
    expected_text = "\n".join([*scan_lines, "Scanned by an app", "\fTyped text\n"])
    assert result.with_suffix(".txt").read_text(encoding="utf-8") == expected_text
    assert measure_gain(source, result) > 1


@pytest.mark.parametrize("storage", ["strips", "inline", "mirrored", "non-square", "watermarked"])
def test_restore_document_sharpens_a_scan_however_it_is_stored(
    restorer, builder, poppler, measure_gain, scan, scan_lines, tmp_path, storage
):
    if storage == "strips":
        strips = ((scan.crop((0, top, 180, top + 5)), (0, 130 - top, 180, 5)) for top in range(0, 135, 5))
        content = "".join(builder.paint_form(builder.paint_image(*strip)) for strip in strips)
    elif storage == "inline":
        content = f"180 0 0 135 0 0 cm BI /W 180 /H 135 /CS /G /BPC 8 /F /AHx ID {scan.tobytes().hex()}> EI"
    elif storage == "mirrored":
        content = builder.paint_image(scan.transpose(Image.Transpose.FLIP_TOP_BOTTOM), (0, 135, 180, -135))
    elif storage == "non-square":
        content = builder.paint_image(scan.resize((360, 135), Image.Resampling.BICUBIC))
    else:
        alpha = Image.new("L", (270, 200))
        alpha.paste(100, (230, 160, 260, 190))
        watermark = builder.embed_image(Image.new("RGB", alpha.size, "red"), SMask=builder.embed_image(alpha))
        content = builder.paint_image(scan) + builder.paint_image(watermark)
    builder.add_page(content)
    source = builder.save(tmp_path / "in.pdf")

    document = restore_document(restorer, source, tmp_path / "out.pdf")

    assert poppler.extract_lines(tmp_path / "out.pdf") == scan_lines
    assert document.tally.restored_line_count == 4
    assert measure_gain(source, tmp_path / "out.pdf") > 0.7


@pytest.mark.parametrize("kind", ["sharp", "bilevel", "cmyk"])
def test_restore_document_adds_only_text_to_sharp_and_cmyk_scans(
    restorer, builder, poppler, scan, sharp_page, scan_lines, tmp_path, kind
):
    images = {"sharp": Image.fromarray(sharp_page), "bilevel": Image.fromarray(sharp_page > 128)}
    builder.add_page(builder.paint_image(images.get(kind, scan.convert("CMYK"))))
    source = builder.save(tmp_path / "in.pdf")
    document = restore_document(restorer, source, tmp_path / "out.pdf")
    assert list_image_streams(tmp_path / "out.pdf") == list_image_streams(source)
    assert poppler.extract_lines(tmp_path / "out.pdf") == scan_lines
    assert document.tally.restored_line_count == 0
    assert {record["restored_share"] for record in document.records} == {0}


def test_restore_document_keeps_a_coarse_bilevel_scan_bilevel(
    restorer, builder, poppler, sharp_page, tmp_path
):
    builder.add_page(
        builder.paint_image(Image.fromarray(np.array(Image.fromarray(sharp_page).reduce(3)) > 170))
    )
    source = builder.save(tmp_path / "in.pdf")
    assert restore_document(restorer, source, tmp_path / "out.pdf").tally.restored_line_count > 0
    with pikepdf.open(tmp_path / "out.pdf") as pdf:
        (image,) = pdf.pages[0].get_images().values()
        assert image.BitsPerComponent == 1
        assert image.Width > 240
    assert poppler.render(tmp_path / "out.pdf").mean() == pytest.approx(poppler.render(source).mean(), abs=8)


def test_restore_document_does_not_copy_an_overlay_into_the_scan(restorer, builder, scan, tmp_path):
    builder.add_page(builder.paint_image(scan) + "95 105 60 20 re f")  # over the invoice number
    document = restore_document(restorer, builder.save(tmp_path / "in.pdf"), tmp_path / "out.pdf")
    assert "20481" not in document.pages[0]
    with pikepdf.open(tmp_path / "out.pdf") as pdf:
        (stream,) = pdf.pages[0].get_images().values()
        image = pikepdf.PdfImage(stream).as_pil_image()
    assert image.width > scan.width
    expected = scan.resize(image.size, Image.Resampling.BICUBIC)
    box = tuple(side * image.width // scan.width for side in (95, 10, 155, 30))
    assert cv2.PSNR(np.array(image.crop(box)), np.array(expected.crop(box))) > 35


@pytest.mark.parametrize("fault", ["erased word", "spot on the paper"])
def test_verification_keeps_the_original_pixels_of_a_changed_page(
    restorer, builder, poppler, scan, scan_lines, tmp_path, monkeypatch, fault
):
    def restore_wrongly(*arguments):
        page = restore_page(*arguments)
        scale = len(page.image) // scan.height
        left, top, right, bottom, level = (
            (12, 57, 42, 75, 240) if fault == "erased word" else (160, 95, 170, 105, 200)
        )
        page.image[top * scale : bottom * scale, left * scale : right * scale] = level
        return page

    monkeypatch.setattr(document_module, "restore_page", restore_wrongly)
    builder.add_page(builder.paint_image(scan))
    source = builder.save(tmp_path / "in.pdf")
    document = restore_document(restorer, source, tmp_path / "out.pdf")
    assert str(document.tally) == (
        "1 page (1 failed verification and got only a text layer), "
        "0 lines restored, 4 recognized but not redrawn"
    )
    assert list_image_streams(tmp_path / "out.pdf") == list_image_streams(source)
    assert poppler.extract_lines(tmp_path / "out.pdf") == scan_lines


@pytest.mark.parametrize("position", ["over the scan", "under the scan", "in a shared form"])
def test_restore_document_replaces_a_wrong_text_layer(
    restorer, builder, poppler, scan, scan_lines, tmp_path, position
):
    layer = builder.paint_text(
        "Invoice number 99999", 12, 110, 13, "" if position == "under the scan" else "3 Tr"
    )
    if position == "in a shared form":
        layer = builder.paint_form(layer)
    image = builder.paint_image(scan)
    builder.add_page(
        (layer + image if position == "under the scan" else image + layer) + builder.paint_text("Footer")
    )
    builder.add_page(layer)
    document = restore_document(restorer, builder.save(tmp_path / "in.pdf"), tmp_path / "out.pdf")
    assert "1 with the old text layer replaced" in str(document.tally)
    assert poppler.extract_lines(tmp_path / "out.pdf") == [*scan_lines, "Footer"]
    assert poppler.extract_lines(tmp_path / "out.pdf", 1) == ["Invoice number 99999"]


def test_corrections_reach_pixels_and_text_and_survive_another_run(
    restorer, builder, poppler, scan, scan_lines, tmp_path
):
    builder.add_page(builder.paint_image(scan))
    source = builder.save(tmp_path / "in.pdf")
    first = restore_document(restorer, source, tmp_path / "first.pdf")
    line = {"page": 1, "text": "Invoice number 20461", "corners": first.records[0]["corners"]}
    content = {"marconet_corrections": 1, "document": "in.pdf", "sha256": hash_file(source), "lines": [line]}
    corrections = tmp_path / "corrections.json"
    corrections.write_text(json.dumps(content))

    second = restore_document(restorer, source, tmp_path / "second.pdf", corrections=corrections)

    expected_lines = [line["text"], *scan_lines[1:]]
    assert second.pages[0].splitlines() == poppler.extract_lines(tmp_path / "second.pdf") == expected_lines
    difference = cv2.absdiff(poppler.render(tmp_path / "first.pdf"), poppler.render(tmp_path / "second.pdf"))
    assert difference[:130].max() > 40
    assert difference[170:].max() == 0

    third = restore_document(restorer, tmp_path / "second.pdf", tmp_path / "third.pdf")
    assert "1 with the old text layer kept" in str(third.tally)
    assert poppler.extract_lines(tmp_path / "third.pdf") == expected_lines

    corrections.write_text(json.dumps(content | {"lines": [line | {"page": 2}]}))
    with pytest.raises(InputError, match="a correction is for page 2"):
        restore_document(restorer, source, tmp_path / "fourth.pdf", corrections=corrections)


def test_restore_refuses_a_signed_pdf_without_the_option(marconet, builder, tmp_path):
    page = builder.add_page(builder.paint_text("Contract"))
    field = builder.pdf.make_indirect(
        Dictionary(Subtype=Name.Widget, FT=Name.Sig, T="Signer", Rect=[0, 0, 0, 0])
    )
    page.Annots = [field]
    builder.pdf.Root.AcroForm = Dictionary(Fields=[field])
    marconet("restore", builder.save(tmp_path / "unsigned.pdf"), "--out", tmp_path / "control")
    field.V = Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3], Contents=b"signature")
    arguments = "restore", builder.save(tmp_path / "signed.pdf"), "--out", tmp_path / "out"
    assert "signed.pdf has a digital signature" in marconet(*arguments, status=1).stderr
    assert not (tmp_path / "out" / "signed.pdf").exists()
    marconet(*arguments, "--invalidate-digital-signatures")
    assert (tmp_path / "out" / "signed.pdf").exists()


@pytest.mark.parametrize(("flavor", "is_valid"), [("1b", True), ("2b", True), ("2b", False)])
def test_restore_document_keeps_only_a_true_pdfa_claim(
    restorer, builder, scan, tmp_path, caplog, flavor, is_valid
):
    builder.add_page(
        builder.paint_image(scan) + ("" if is_valid else builder.paint_text("Font not embedded"))
    )
    pdfa.prepare(builder.pdf, flavor)
    del builder.pdf.Root.OutputIntents
    document = restore_document(restorer, builder.save(tmp_path / "in.pdf"), tmp_path / "out.pdf")
    assert document.tally.restored_line_count == 4
    with pikepdf.open(tmp_path / "out.pdf") as pdf:
        assert pdf.open_metadata().pdfa_status == (flavor.upper() if is_valid else "")
    assert pdfa.validate_written(tmp_path / "out.pdf", flavor).passed == is_valid
    assert ("removed the PDF/A claim" in caplog.text) != is_valid


def test_text_layer_puts_a_word_where_it_is_printed(restorer, scan, tmp_path):
    scan.save(tmp_path / "scan.png", dpi=(75, 75))
    restore_document(restorer, tmp_path / "scan.png", tmp_path / "out.pdf")
    with pypdfium2.PdfDocument(tmp_path / "out.pdf") as pdf:
        assert pdf[0].get_size() == pytest.approx((2.4 * 72, 1.8 * 72), abs=0.1)
        text_page = pdf[0].get_textpage()
        character_index, _ = text_page.search("amount").get_next()
        left, bottom, _, top = np.array(text_page.get_charbox(character_index, loose=True)) * 300 / 72
    font = ImageFont.truetype(BUNDLED_FONTS / "zh-serif-regular.otf", 52)
    assert left == pytest.approx(50 + font.getlength("Total "), abs=10)
    assert 540 - top < 220 + 42 < 540 - bottom


def test_text_layer_keeps_skewed_lines_whole(restorer, poppler, scan, scan_lines, tmp_path):
    scan.rotate(3, Image.Resampling.BICUBIC, fillcolor=240).save(tmp_path / "scan.png")
    restore_document(restorer, tmp_path / "scan.png", tmp_path / "out.pdf")
    assert poppler.extract_lines(tmp_path / "out.pdf") == scan_lines


def test_restore_document_can_run_in_several_threads(restorer, create_builder, tmp_path, monkeypatch):
    active_pages = []
    overlaps = []
    render = pypdfium2.raw.FPDF_RenderPageBitmapWithMatrix

    def render_and_record(*arguments):
        overlaps.append(len(active_pages))
        active_pages.append(arguments)
        render(*arguments)
        active_pages.pop()

    def restore_typed_document(index):
        return restore_document(restorer, tmp_path / f"{index}.pdf", tmp_path / f"{index}-out.pdf").pages

    monkeypatch.setattr(pypdfium2.raw, "FPDF_RenderPageBitmapWithMatrix", render_and_record)
    expected = [[f"Document {index} page {page_index}" for page_index in range(25)] for index in range(4)]
    for index, texts in enumerate(expected):
        builder = create_builder()
        for text in texts:
            builder.add_page(builder.paint_text(text))
        builder.save(tmp_path / f"{index}.pdf")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(restore_typed_document, range(4))) == expected
    assert set(overlaps) == {0}
