"""Asking for files, and opening pages in the browser."""

import re
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from xraycad.output import numbered_folder


def ask_for_image(title: str) -> Path | None:
    """The file that the user chooses. DICOM files can have any name, so all are offered."""
    name = qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title)
    return Path(name) if name else None


def ask_for_folder(title: str) -> Path | None:
    """The folder that the user chooses."""
    name = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)
    return Path(name) if name else None


def ask_for_export(case_name: str) -> Path | None:
    """A new folder with the case's name, inside the folder that the user chooses."""
    if parent := ask_for_folder(_("Choose where to put the folder of exported files")):
        folder = parent / _file_name(case_name)
        return numbered_folder(folder, 2) if folder.exists() else folder
    return None


def _file_name(case_name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", case_name).strip("-.")[:60] or "case"


def ask_for_page(case_name: str) -> Path | None:
    """Where to save a report. The suggested name is the case's, so that reports stay apart."""
    suggested = _file_name(case_name) + ".html"
    name = qt.QFileDialog.getSaveFileName(
        slicer.util.mainWindow(), _("Save report"), suggested, _("Web pages") + " (*.html)"
    )
    if not name:
        return None
    if Path(name).suffix.lower() in (".html", ".htm"):
        return Path(name)
    path = Path(f"{name}.html")  # the dialog has not asked about replacing this one
    question = _("{name} exists already. Replace it?").format(name=path.name)
    if path.exists() and not slicer.util.confirmYesNoDisplay(question):
        return None
    return path


def open_page(path: Path) -> None:
    """Open a page in the user's browser."""
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
