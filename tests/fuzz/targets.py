"""Every target by name. Each is made with a scratch folder."""

from tests.fuzz import formats, lab_files, programs, replies, stored

TARGETS = {
    make.__name__: make
    for make in (
        programs.contracts,
        programs.methods,
        programs.model_schemas,
        replies.replies,
        formats.grammars,
        formats.regexes,
        formats.json_schemas,
        lab_files.records,
        lab_files.suites,
        lab_files.sweep_results,
        stored.chats,
        stored.model_records,
    )
}
