"""Take the pictures in docs/images from the dashboard on the sample plant.

python -m benchmarks.screenshots
"""

from pathlib import Path

from tests.app import browser

FOLDER = Path(__file__).parent.parent / "docs" / "images"
WIDTH = 1440
# name: the page's address, the colour scheme and the height
PICTURES = {
    "overview": ("", "light", 1190),
    "incident": ("incident", "light", 990),
    "graph": ("graph", "dark", 1090),
    "curve": ("incident?incident=6", "light", 2000),
}
PARTS = {"curve": ".st-key-curve"}  # pictures of one chart


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with browser.dashboard() as url, browser.chromium() as chromium:
        for name, (address, scheme, height) in PICTURES.items():
            with browser.new_page(chromium, WIDTH, height, scheme) as page:
                browser.go(page, f"{url}/{address}")
                page.wait_for_load_state("networkidle")  # the fonts
                shown = page.locator(PARTS[name]) if name in PARTS else page
                shown.screenshot(path=FOLDER / f"{name}.png")
            print(FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
