"""Claims that a PDF makes about itself, which an edit can invalidate: signatures, PDF/A and PDF/UA."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pikepdf
from pikepdf import Name

if TYPE_CHECKING:
    from pikepdf import pdfa

PDFA_NAMESPACE = "{http://www.aiim.org/pdfa/ns/id/}"
PDFUA_NAMESPACE = "{http://www.aiim.org/pdfua/ns/id/}"
VALIDATED_PDFA_PARTS = ("1", "2", "3")  # at level B

logger = logging.getLogger(__name__)


def is_signed(pdf: pikepdf.Pdf) -> bool:
    """Return whether `pdf` is certified or has a signed signature field."""
    permissions = pdf.Root.get(Name.Perms)
    if isinstance(permissions, pikepdf.Dictionary) and Name.DocMDP in permissions:
        return True
    return any(
        field.field_type == "/Sig" and isinstance(field.value, pikepdf.Dictionary)
        for field in pdf.acroform.fields
    )


def update_claims(pdf: pikepdf.Pdf, path: Path) -> dict[str, Any]:
    """Remove the conformance claims of an edited `pdf` that cannot be validated, and log each removal.

    Args:
        pdf: The document, after its last edit.
        path: The input file, for messages.

    Returns:
        The arguments of `pdf.save` that a remaining PDF/A claim requires.
    """
    if _remove_claim(pdf, PDFUA_NAMESPACE):
        logger.warning("%s: removed the PDF/UA claim, because the text layer is not tagged.", path)
    if Name.Metadata not in pdf.Root or not (claim := pdf.open_metadata().pdfa_status):
        return {}
    part = claim[0]
    if part not in VALIDATED_PDFA_PARTS:
        cause = f"PDF/A-{part} is not supported"
    elif (report := _validate_level_b(pdf, part)).passed:
        if claim != f"{part}B":
            logger.warning("%s: lowered the claim PDF/A-%s to the validated PDF/A-%sB.", path, claim, part)
        return dict(report.save_kwargs)
    else:
        cause = report.findings[0].message
    _remove_claim(pdf, PDFA_NAMESPACE)
    logger.warning("%s: removed the PDF/A claim, because the result cannot be validated (%s).", path, cause)
    return {}


def _validate_level_b(pdf: pikepdf.Pdf, part: str) -> "pdfa.Report":
    """Claim level B of `part`, and check it. New images have device color, which needs an output intent."""
    from pikepdf import pdfa  # slow to import

    if pdf.open_metadata().pdfa_status != f"{part}B":
        with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as metadata:
            metadata[f"{PDFA_NAMESPACE}conformance"] = "B"
    if Name.OutputIntents not in pdf.Root:
        with pikepdf.new() as template:  # `prepare` on `pdf` itself could delete annotations
            pdfa.prepare(template, f"{part}b", output_intent="sRGB")
            pdf.Root.OutputIntents = pdf.copy_foreign(template.make_indirect(template.Root.OutputIntents))
    return pdfa.check(pdf, f"{part}b")


def _remove_claim(pdf: pikepdf.Pdf, namespace: str) -> bool:
    """Delete the XMP properties in `namespace`, and return whether there were any."""
    if Name.Metadata not in pdf.Root:
        return False
    if keys := [key for key in pdf.open_metadata() if key.startswith(namespace)]:
        with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as metadata:
            for key in keys:
                del metadata[key]
    return bool(keys)
