"""The report in headless Chromium, with a real pointer. Not among the default tests.

pip install selenium    # and Debian's chromium and chromium-driver
pytest -s tests/pictures/check_in_chromium.py
"""

import io
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sample_maps import AWKWARD, addressed_map, awkward_map, wavy_map
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder

from afm_mpi.pictures.features import planes
from afm_mpi.pictures.report import write_report


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in (
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--window-size=1300,1100",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Visit:
    """One report, open in the browser."""

    def __init__(self, browser, som, path):
        self.browser, self.lattice = browser, som.lattice
        write_report(som, path, AWKWARD[0])
        started = time.perf_counter()
        browser.get(path.as_uri())
        self.settle()
        self.opening_seconds = time.perf_counter() - started

    def settle(self):
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.browser.execute_script(script, selector)

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()
        self.settle()

    def pixel_of(self, row, column):
        """Where the unit must be in the window if the whole map is shown, centred."""
        rows, columns = self.lattice.shape
        box = self.browser.find_element("id", "map").rect
        x, y, width, height = column + 0.5, row + 0.5, columns, rows
        if self.lattice.hexagonal:
            x, width = x + row % 2 / 2, width + (rows > 1) / 2
            y, height = (3 * row + 2) / 12**0.5, (3 * rows + 1) / 12**0.5
        cell = 0.98 * min(box["width"] / width, box["height"] / height)
        x = box["x"] + box["width"] / 2 + (x - width / 2) * cell
        return round(x), round(box["y"] + box["height"] / 2 + (y - height / 2) * cell)

    def point(self, x, y, click=False):
        actions = ActionBuilder(self.browser, duration=0)
        actions.pointer_action.move_to_location(x, y)
        if click:
            actions.pointer_action.click()
        actions.perform()
        return self.place()

    def place(self):
        return tuple(int(part.split()[1]) for part in self.texts("#place")[0].split(","))

    def assert_shows(self, som, unit):
        height, hits, label, cluster = self.texts("#facts dd")
        assert float(height) == pytest.approx(som.umatrix[unit], rel=1e-4)
        assert (int(hits), int(cluster)) == (som.hits[unit], som.clusters[unit])
        assert label == som.classes[som.labels[unit]]
        np.testing.assert_allclose(np.array(self.texts(".value"), float), som.weights[unit], rtol=1e-4)


@pytest.fixture
def visit(browser, tmp_path):
    yield lambda som: Visit(browser, som, tmp_path / "report.html")
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize("shape", [(2, 3), (11, 7), (7, 11), (1, 5), (1, 1)])
def test_pointing_at_a_unit_shows_it(visit, shape, hexagonal):
    som = addressed_map(*shape, hexagonal)
    page = visit(som)
    page.click("#weights tr:last-child")
    screen = Image.open(io.BytesIO(page.browser.get_screenshot_as_png())).convert("RGB")
    colours = planes(som, [1])[0].colours()
    for unit in [*np.ndindex(shape)][:: -1 if np.prod(shape) < 10 else -4]:
        pixel = page.pixel_of(*unit)
        assert page.point(*pixel) == unit
        page.assert_shows(som, unit)
        np.testing.assert_allclose(screen.getpixel(pixel), colours[unit][:3], atol=3)


def test_users_text_stays_text(visit):
    som = awkward_map()
    page = visit(som)
    page.click("#layers button:nth-child(3)")
    for selector in ("#weights th", "#key > span", "#feature option + option"):
        assert tuple(page.texts(selector)) == AWKWARD
    assert page.browser.title == AWKWARD[0]
    for unit in np.ndindex(3, 3):
        page.point(*page.pixel_of(*unit))
        page.assert_shows(som, unit)


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 0.25), (0, 1e-200), (-1e200, 1e199)])
def test_offsets_and_scales_lose_no_digits(visit, offset, scale):
    som = addressed_map(2, 3)
    page = visit(replace(som, weights=som.weights.astype(float) * scale + offset))
    page.point(*page.pixel_of(1, 2))
    np.testing.assert_allclose((np.array(page.texts(".value"), float) - offset) / scale, [1, 2], rtol=1e-4)


def test_a_click_holds_a_unit_and_keys_move_it(visit):
    page = visit(addressed_map(7, 11))
    page.point(*page.pixel_of(1, 2), click=True)
    assert page.point(*page.pixel_of(5, 5)) == (1, 2)
    ActionChains(page.browser).send_keys(Keys.UP, Keys.UP, Keys.RIGHT, Keys.ESCAPE).perform()
    assert page.place() == (0, 3)
    assert page.point(*page.pixel_of(4, 9)) == (4, 9)


@pytest.mark.parametrize("hexagonal", [False, True])
def test_a_512x512_map(visit, hexagonal):
    som = wavy_map(512, 512, 32, classes=200, hexagonal=hexagonal)
    page = visit(som)
    print(f"\nopened in {page.opening_seconds:.1f} s")
    for aim in [(1, 2), (510, 3), (2, 509), (510, 510), (300, 100)]:
        unit = page.point(*page.pixel_of(*aim))
        assert np.abs(np.subtract(unit, aim)).max() <= 1  # a cell is little more than a pixel
        page.assert_shows(som, unit)

    x, y = page.pixel_of(256, 256)
    for _ in range(5):
        page.click("#zoom-in")
    passed = [page.point(x + step, y) for step in range(0, 200, 10)]
    rows, columns = np.transpose(passed)
    assert np.ptp(rows) <= hexagonal and np.ptp(columns) >= 4
    assert set(columns) == set(range(columns[0], columns[-1] + 1))
    page.assert_shows(som, passed[-1])

    drag = ActionBuilder(page.browser, duration=0)
    drag.pointer_action.pointer_down().move_by(-300, 100).pointer_up()
    drag.perform()
    assert page.point(x + 190 - 300, y + 100) == passed[-1]
    assert page.point(x + 190, y)[1] > passed[-1][1] + 4
