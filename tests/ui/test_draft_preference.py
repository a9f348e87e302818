from rushlight.models.library import ModelLibrary
from rushlight.models.store.records import ImportRequest
from rushlight.service.pool import load_chat
from tests.support.tiny import write_model


def test_a_draft_model_is_suggested_refused_with_its_reason_and_used(launch, data, tmp_path):
    def choose(words):
        row.box.activated.emit(row.box.findText(words))
        app.window.workspace.background.finish()

    def regenerate():
        app.page.conversation.regenerate(app.last())
        app.settle()
        return app.last().generation

    small = write_model(tmp_path / "small", "published-0.10")
    ModelLibrary(data).import_model(ImportRequest(str(small), "small"))
    app = launch(loader=load_chat)
    app.page.settings.change(sampling={"max_tokens": 24, "seed": 1})
    app.ask("Hello")
    first = app.last().generation
    dialog = app.window.show_preferences()
    dialog.turn_to("Performance")
    row = dialog.rows["draft_models"]
    app.wait(row.box.isEnabled)
    assert row.note.text() == "Suggested: small."

    choose("beta: does not suit")
    assert "it is not smaller" in row.note.text() and row.box.currentText() == "None"
    choose("small, suggested")
    assert app.window.workspace.preferences.draft_models == {"alpha": "small"}
    assert app.loaded() == ["alpha"] and regenerate().tokens == first.tokens
    assert app.loaded() == ["alpha", "small"]

    app.click("Write faster with drafts", dialog)
    app.host.unload("small")
    app.settle()
    assert regenerate().timings.drafted_tokens == 0 and app.loaded() == ["alpha"]
    app.wait(lambda: not row.box.isEnabled())
