"""One self-contained HTML page: no scripts, and nothing fetched from elsewhere."""

from kernreg._cli.report.page import Section, picture, write_page

__all__ = ["Section", "picture", "write_page"]
