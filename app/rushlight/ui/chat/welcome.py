"""What an empty chat shows. It gives way to the message box, which grows with its chips."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent

from rushlight.ui.controls.widgets import EmptyState


class ChatWelcome(EmptyState):
    _offers = True

    def offer_buttons(self, offers: bool) -> None:
        """Withdrawn, they keep their room, so that nothing moves at the first key."""
        if offers != self._offers:
            self._offers = offers
            self._arrange()

    def hasHeightForWidth(self) -> bool:
        return False

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Drops its parts, the least needed first, until the rest fits."""
        groups = self.buttons, (self.icon,), (self.sentence,), (self.headline,)
        for part in (part for group in groups for part in group):
            part.show()
        self._keep_room(False)
        for group in groups:
            if layout := self.layout():
                layout.activate()  # Or it would answer with the heights from before.
            if self.heightForWidth(self.width()) <= self.height():
                break
            for part in group:
                part.hide()
        if not (self._offers or self.buttons[0].isHidden()):
            self._keep_room(True)
            for each in self.buttons:
                each.hide()

    def _keep_room(self, keeps: bool) -> None:
        for each in self.buttons:
            policy = each.sizePolicy()
            policy.setRetainSizeWhenHidden(keeps)
            each.setSizePolicy(policy)
