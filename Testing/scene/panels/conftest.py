import pytest
from PIL import Image

from slicer_user import User
from xraycad import Sheet, scene


class Dentist(User):
    def mark(self, clicks):
        self.press("markButton")
        for point in clicks.points_lps:
            self.click_at(point)

    def mark_with_one_click(self, point_lps):
        self.press("oneClickButton")
        self.click_at(point_lps)

    @property
    def volume_mm3(self):
        return float(self.table()["Volume"].split()[0])

    @property
    def points(self):
        return self.panel.lesion.points.node

    @property
    def segment(self):
        return self.panel.lesion.segment

    @property
    def segment_mm3(self):
        return scene.segments.mask_of(*self.segment).volume_mm3


class Reader(User):
    def grade(self, code):
        for name in ("RU", "LU", "RM", "LM", "RL", "LL"):
            getattr(self.ui, f"zone{name}ComboBox").setCurrentText(code)
        self.ui.overallComboBox.setCurrentText(code)
        self.ui.qualityComboBox.setCurrentIndex(1)

    def saved(self, *columns):
        return [[row[c] for c in columns] for row in Sheet(self.panel.study.sheet).rows("image")]


@pytest.fixture
def dentist(app, jaw):
    scene.volumes.add_volume(jaw.volume, "Scan")
    return Dentist(app, "PeriapicalCAD")


@pytest.fixture
def marked(dentist, jaw):
    dentist.mark(jaw.clicks)
    return dentist


@pytest.fixture
def reader(app):
    return Reader(app, "PneumoCAD")


@pytest.fixture
def screened(reader):
    reader.press("sampleButton")
    return reader


@pytest.fixture
def reading(screened, tmp_path):
    screened.ui.sheetPath.currentPath = str(tmp_path / "a.csv")
    screened.type_in("patientEdit", "P")
    screened.type_in("readerEdit", "A")
    return screened


@pytest.fixture
def numbered_pictures(chest, tmp_path):
    """Two different films, as an archive exports them."""
    grey = (chest.radiograph.pixels // 16).astype("u1")
    for n, pixels in enumerate((grey, grey // 2), 1):
        Image.fromarray(pixels).save(tmp_path / f"00{n}.png")
    return tmp_path / "001.png", tmp_path / "002.png"
