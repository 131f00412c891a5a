"""The `ripper` command with no step recorded or stored, to show what traces cost."""

from ripper.__main__ import main
from ripper.engine import execution
from ripper.store.journal import RunJournal

if __name__ == "__main__":
    execution.TraceEntry = lambda *_: None
    RunJournal._trace = lambda *_: "[]"
    main()
