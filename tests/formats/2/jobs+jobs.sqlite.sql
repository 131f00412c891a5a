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
    , health BLOB, erased BLOB, retry_of TEXT, retried_by TEXT, series TEXT, as_of REAL, is_good INTEGER NOT NULL DEFAULT 0, baseline TEXT, accepted REAL);
INSERT INTO "jobs" VALUES(1,'eb6ee49870905e573213cafa','once','shop','scraper','queued',1.79856306130327177044e+09,NULL,NULL,0,0,0,NULL,X'7B227175657279223A22746561227D',X'6E756C6C',X'5B5D',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
CREATE INDEX jobs_by_status ON jobs (status, number)
    
;
CREATE INDEX good_jobs ON jobs (series, as_of) WHERE is_good
    
;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
COMMIT;
PRAGMA user_version = 2;
