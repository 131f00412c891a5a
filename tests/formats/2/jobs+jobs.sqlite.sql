BEGIN TRANSACTION;
CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        idempotency_key TEXT UNIQUE,
        service TEXT NOT NULL,
        kind TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'queued',
        created REAL NOT NULL,
        started REAL,
        ended REAL,
        attempts INTEGER NOT NULL DEFAULT 0,
        cancelling INTEGER NOT NULL DEFAULT 0,
        bytes INTEGER NOT NULL DEFAULT 0,
        error TEXT,
        input BLOB NOT NULL,
        definition BLOB,
        secret_keys BLOB,
        report BLOB
    );
INSERT INTO "jobs" VALUES(1,'4fd8db442d1f2c9254abdd36','once','shop','scraper','queued',1.79854383313951802256e+09,NULL,NULL,0,0,0,NULL,X'7B227175657279223A22746561227D',X'6E756C6C',X'5B5D',NULL);
CREATE INDEX jobs_by_status ON jobs (status, number)
    ;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
COMMIT;
PRAGMA user_version = 1;
