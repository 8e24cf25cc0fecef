"""The `synthgen` command."""

from typing import Any

import click

from degradations.common.console import Group, report_user_errors
from synth.cli.conversion import export_dataset, pack_pairs
from synth.cli.font_commands import list_fonts, subset_fonts
from synth.cli.inspection import inspect_dataset, preview_samples, print_settings, verify_dataset
from synth.cli.render import render_dataset


class _ErrorReportingGroup(Group):
    def invoke(self, ctx: click.Context) -> Any:
        with report_user_errors():
            return super().invoke(ctx)


@click.group(
    cls=_ErrorReportingGroup,
    example="synthgen render --count 10000 --out data/lines",
    commands=[
        render_dataset,
        preview_samples,
        inspect_dataset,
        verify_dataset,
        print_settings,
        export_dataset,
        pack_pairs,
        list_fonts,
        subset_fonts,
    ],
)
def main() -> None:
    """Render labeled text lines and pages for OCR and super-resolution, and inspect or convert the results.

    It reads corpora, fonts, background images and its own shard sets, but needs none of them.
    """
