"""The journal's format. A change to it is a new script at the end of `MIGRATIONS`."""

MIGRATIONS = (
    """
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        started REAL NOT NULL,
        ended REAL,                          -- null while the run is unfinished
        fingerprint TEXT NOT NULL,           -- of the documents, plugins and settings that shape records
        documents TEXT NOT NULL,             -- JSON: the documents by name, the entry document last
        settings TEXT NOT NULL,              -- JSON, with secrets as ${NAME}
        pages INTEGER NOT NULL,              -- the run whose page store it reads: itself, unless a replay
        item_limit INTEGER,
        round INTEGER NOT NULL DEFAULT 0,    -- how many times its failures have been retried
        requests INTEGER NOT NULL DEFAULT 0,
        files INTEGER NOT NULL DEFAULT 0,
        healthy INTEGER NOT NULL DEFAULT 0,  -- whether later runs may be compared with it
        summary TEXT                         -- JSON, as last written to summary.json
    );

    CREATE TABLE items (
        run INTEGER NOT NULL,
        key BLOB NOT NULL,                   -- empty for the entry DAG
        parent BLOB,
        value TEXT NOT NULL,                 -- JSON
        ended REAL NOT NULL,
        is_outer INTEGER NOT NULL,
        counted INTEGER NOT NULL,
        failure TEXT,                        -- JSON
        collected TEXT,
        trace TEXT NOT NULL                  -- JSON: [dag, placement, port, ms, detail] for each step
    );
    CREATE UNIQUE INDEX items_by_key ON items (run, key);

    -- The earlier parts of traces that were too long to hold until their item ended, in rowid order.
    CREATE TABLE traces (run INTEGER NOT NULL, key BLOB NOT NULL, trace TEXT NOT NULL);

    -- The committed effects of items that might run again.
    CREATE TABLE effects (
        run INTEGER NOT NULL,
        item BLOB NOT NULL,
        slot TEXT NOT NULL,
        round INTEGER NOT NULL,
        first_record INTEGER,
        last_record INTEGER,
        PRIMARY KEY (run, item, slot)
    ) WITHOUT ROWID;

    CREATE TABLE records (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER NOT NULL,
        item BLOB NOT NULL,
        name TEXT NOT NULL,
        format TEXT NOT NULL,                -- jsonl, csv or json
        identity BLOB,                       -- JSON: the values of the writer's key fields
        written INTEGER NOT NULL,            -- 0 if changedOnly held it back
        dag TEXT NOT NULL,                   -- with placement: where the record was made
        placement TEXT NOT NULL,
        url TEXT,
        line BLOB NOT NULL                   -- JSON
    );
    CREATE INDEX records_by_run ON records (run);
    CREATE UNIQUE INDEX records_by_identity ON records (run, name, format, identity)
        WHERE identity IS NOT NULL;

    -- Each key's last value, and the one that it had before that run. Never pruned.
    CREATE TABLE latest (
        name TEXT NOT NULL,
        format TEXT NOT NULL,
        identity BLOB NOT NULL,
        run INTEGER NOT NULL,
        digest BLOB NOT NULL,
        earlier BLOB,
        PRIMARY KEY (name, format, identity)
    ) WITHOUT ROWID;

    -- The record files that a run has taken over, and how many of their rows came before it.
    CREATE TABLE outputs (
        run INTEGER NOT NULL,
        name TEXT NOT NULL,
        format TEXT NOT NULL,
        kept INTEGER NOT NULL,
        PRIMARY KEY (run, name, format)
    ) WITHOUT ROWID;

    CREATE TABLE files (
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        item BLOB NOT NULL,                  -- the first that wrote it
        digest BLOB,
        PRIMARY KEY (run, path)
    ) WITHOUT ROWID;

    -- The links that a crawl saw.
    CREATE TABLE sightings (
        run INTEGER NOT NULL,
        url TEXT NOT NULL,
        referrer TEXT,
        skipped TEXT,
        counted INTEGER NOT NULL,
        PRIMARY KEY (run, url)
    ) WITHOUT ROWID
    """,
    """
    -- For a repeat, the URL that gives its page.
    ALTER TABLE sightings ADD COLUMN original TEXT;
    -- The digests by which a crawl knows this page's repeats.
    ALTER TABLE sightings ADD COLUMN marks TEXT
    """,
)

TABLES_OF_RESULTS = ("items", "traces", "effects", "records", "files", "sightings")
