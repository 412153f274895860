"""The chessboard: a page to print, and finding it in a picture."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from vehicle.files import write_file

_POINTS_PER_METRE = 72 / 0.0254
_PAGE = (0.279, 0.210)  # what A4 and Letter have in common, so that neither is scaled to fit
_SEARCH_WIDTH = 960  # a smaller picture is enlarged, because the detector needs squares of several pixels


class Board(NamedTuple):
    """Its squares are large, so that a camera near the floor still tells them apart."""

    columns: int = 8
    rows: int = 6
    square: float = 0.03
    """Metres."""

    @property
    def corners(self) -> np.ndarray:
        """Where four squares meet [corners, 3], in metres from the board's middle, in the order of `find`."""
        row, column = np.indices((self.rows - 1, self.columns - 1)).reshape(2, -1)
        return np.column_stack([column - column.mean(), row - row.mean(), 0 * row]) * self.square

    def find(self, picture: np.ndarray) -> np.ndarray | None:
        """The corners in an RGB picture, as `Camera`'s image coordinates [corners, 2]. All must be in sight."""
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        height = round(_SEARCH_WIDTH * grey.shape[0] / grey.shape[1])
        method = cv2.INTER_AREA if grey.shape[1] > _SEARCH_WIDTH else cv2.INTER_CUBIC
        for stretch in (1, 2):  # a board on the floor is much wider than it is tall
            size = (_SEARCH_WIDTH, max(height * stretch, 1))
            found, corners = cv2.findChessboardCornersSB(
                cv2.resize(grey, size, interpolation=method), (self.columns - 1, self.rows - 1)
            )
            if found:
                return (2 * (corners.reshape(-1, 2) + 0.5) / size - 1) * [1, grey.shape[0] / grey.shape[1]]
        return None

    def write_pdf(self, path: Path) -> None:
        width, height = (side * _POINTS_PER_METRE for side in _PAGE)
        side = self.square * _POINTS_PER_METRE
        left, bottom = (width - self.columns * side) / 2, (height - self.rows * side) / 2
        squares = [
            f"{left + column * side:.3f} {bottom + row * side:.3f} {side:.3f} {side:.3f} re"
            for row in range(self.rows)
            for column in range(row % 2, self.columns, 2)
        ]
        caption = f"Kiang chessboard. Print at 100%: {self.columns} squares of {1000 * self.square:g} mm"
        caption += f" span {1000 * self.square * self.columns:g} mm. Keep it flat."
        drawing = "\n".join([*squares, f"f 0.55 g BT /F 8 Tf {left:.1f} {bottom - 24:.1f} Td ({caption}) Tj ET"])
        objects = [
            "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
            "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {width:.1f} {height:.1f}] /Contents 4 0 R"
            " /Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
            f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        ]
        write_file(path, _pdf(objects).encode("ascii"))


def _pdf(objects: list[str]) -> str:
    text, table = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{text}{table}trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
