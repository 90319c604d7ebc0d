"""A study as one HTML page that needs no other file."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genoprofile.study.results import Study


def render(study: Study) -> str:
    # Imported here, so that printing a study does not wait for matplotlib and Jinja.
    from genoprofile.study.report.page import page

    return page(study)
