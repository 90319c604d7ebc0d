"""The look that all figures share."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
GUIDE = "#999999"


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot's global state."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def plain(text: object) -> str:
    """A user's name as a label: matplotlib would read what lies between dollars as mathematics."""
    return str(text).replace("$", r"\$")


def canvas(x_label: str, y_label: str, size: tuple[float, float] = (5.6, 4)) -> tuple[Figure, Axes]:
    figure = Picture(figsize=size, layout="constrained")
    axes = figure.add_subplot(xlabel=plain(x_label), ylabel=plain(y_label))
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes
