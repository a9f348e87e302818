"""How likely the model found each option of a choice."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QProgressBar, QWidget

from rushlight.ui.controls.widgets import ElidedLabel, label, plain_tooltip
from rushlight.ui.transcript.folding import few_lines, one_line

_MOST_SHOWN, _STEPS = 10, 1000
_WIDEST_OPTION, _BAR_WIDTH = 240, 160


class ChoiceProbabilities(QWidget):
    def __init__(self, probabilities: Sequence[tuple[str, float]], parent: QWidget) -> None:
        super().__init__(parent)
        ranked = sorted(probabilities, key=lambda pair: -pair[1])
        if len(rest := ranked[_MOST_SHOWN:]) > 1:
            ranked[_MOST_SHOWN:] = [(f"{len(rest):,} others", sum(share for _, share in rest))]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(12)
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(3, 1)
        for line, (option, share) in enumerate(ranked):
            name = ElidedLabel("small", "muted")
            name.setText(one_line(option))
            name.setToolTip(plain_tooltip(few_lines(option)))
            name.setMaximumWidth(_WIDEST_OPTION)
            bar = QProgressBar(textVisible=False, maximum=_STEPS, value=round(share * _STEPS))
            bar.setFixedWidth(_BAR_WIDTH)
            bar.setAccessibleName(option)
            grid.addWidget(name, line, 0)
            grid.addWidget(bar, line, 1)
            percent = label(f"{share:.1%}", "small", "muted")
            grid.addWidget(percent, line, 2, Qt.AlignmentFlag.AlignRight)
        self.setAccessibleName("Probabilities")
        self.setAccessibleDescription(", ".join(f"{name} {share:.1%}" for name, share in ranked))
