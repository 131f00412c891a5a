BEGIN TRANSACTION;
CREATE TABLE effects (
        run INTEGER NOT NULL,
        item BLOB NOT NULL,
        slot TEXT NOT NULL,
        round INTEGER NOT NULL,
        first_record INTEGER,
        last_record INTEGER,
        PRIMARY KEY (run, item, slot)
    ) WITHOUT ROWID;
CREATE TABLE files (
        run INTEGER NOT NULL,
        path TEXT NOT NULL,
        item BLOB NOT NULL,                  -- the first that wrote it
        digest BLOB,
        PRIMARY KEY (run, path)
    ) WITHOUT ROWID;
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
INSERT INTO "items" VALUES(1,X'F11811DF5ED0EF0604F2081DE5ECA22B',X'','"http://127.0.0.1:44443/"',1.79855251075448942191e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.12,{"pages":["http://127.0.0.1:44443/"]}],["t:page","n1","success",0.02,null],["t:page","n2","success",0.08,null],["t:page","n3","success",0.1,null]]');
INSERT INTO "items" VALUES(1,X'B1BC778471F967757650035F801C3E38',X'','"http://127.0.0.1:44443/a"',1.7985525107546124459e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.09,{"pages":["http://127.0.0.1:44443/a"]}],["t:page","n1","success",0.03,null],["t:page","n2","success",0.1,null],["t:page","n3","success",0.05,null]]');
CREATE TABLE latest (
        name TEXT NOT NULL,
        format TEXT NOT NULL,
        identity BLOB NOT NULL,
        run INTEGER NOT NULL,
        digest BLOB NOT NULL,
        earlier BLOB,
        PRIMARY KEY (name, format, identity)
    ) WITHOUT ROWID;
CREATE TABLE outputs (
        run INTEGER NOT NULL,
        name TEXT NOT NULL,
        format TEXT NOT NULL,
        kept INTEGER NOT NULL,
        PRIMARY KEY (run, name, format)
    ) WITHOUT ROWID;
INSERT INTO "outputs" VALUES(1,'records','jsonl',0);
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
INSERT INTO "records" VALUES(1,1,X'F11811DF5ED0EF0604F2081DE5ECA22B','records','jsonl',NULL,1,'t:page','n2','http://127.0.0.1:44443/',X'7B227469746C65223A22686F6D65227D');
INSERT INTO "records" VALUES(2,1,X'B1BC778471F967757650035F801C3E38','records','jsonl',NULL,1,'t:page','n2','http://127.0.0.1:44443/a',X'7B227469746C65223A2261227D');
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
INSERT INTO "runs" VALUES(1,1.79855251047708153723e+09,NULL,'881177be9486b4c224233839011257ea','{"t:page":{"@context":{"@version":1.1,"@vocab":"urn:ripper:vocab:1#","nodes":{"@container":"@list"},"outputs":{"@type":"@json"},"config":{"@type":"@json"},"stateMapping":{"@type":"@json"},"body":{"@type":"@json"},"gather":{"@type":"@json"},"reservoir":{"@type":"@json"},"meta":{"@type":"@json"}},"@id":"urn:ripper:dag:t:page","@type":"DAG","name":"t:page","version":"1.0","entrypoint":"n0","nodes":[{"@id":"urn:ripper:dag:t:page/node/n0","@type":"SingleNode","name":"n0","node":"html:fetch","outputs":{"success":"n1"}},{"@id":"urn:ripper:dag:t:page/node/n1","@type":"SingleNode","name":"n1","node":"t:stop","outputs":{"success":"n2"}},{"@id":"urn:ripper:dag:t:page/node/n2","@type":"SingleNode","name":"n2","node":"html:extract","config":{"fields":{"title":"title"}},"outputs":{"success":"n3","empty":"done"}},{"@id":"urn:ripper:dag:t:page/node/n3","@type":"SingleNode","name":"n3","node":"jsonl:append","outputs":{"success":"done"}},{"@id":"urn:ripper:dag:t:page/node/done","@type":"TerminalNode","name":"done","outcome":"completed"}]},"t:main":{"@context":{"@version":1.1,"@vocab":"urn:ripper:vocab:1#","nodes":{"@container":"@list"},"outputs":{"@type":"@json"},"config":{"@type":"@json"},"stateMapping":{"@type":"@json"},"body":{"@type":"@json"},"gather":{"@type":"@json"},"reservoir":{"@type":"@json"},"meta":{"@type":"@json"}},"@id":"urn:ripper:dag:t:main","@type":"DAG","name":"t:main","version":"1.0","entrypoint":"first","nodes":[{"@id":"urn:ripper:dag:t:main/node/first","@type":"SingleNode","name":"first","node":"crawl:stream","outputs":{"success":"each"}},{"@id":"urn:ripper:dag:t:main/node/each","@type":"ScatterNode","name":"each","source":"urls","body":{"dag":"t:page"},"concurrency":1,"outputs":{"all-success":"done","partial":"done","all-error":"done","empty":"done"}},{"@id":"urn:ripper:dag:t:main/node/done","@type":"TerminalNode","name":"done","outcome":"completed"}]}}','{"dag":"main.dag.jsonld","rateLimitMs":0,"retryBaseDelayMs":1,"retryMaxDelayMs":20,"crawler":{"startUrls":["http://127.0.0.1:44443/"]}}',1,NULL,0,5,0,0,'{"run":1,"outcome":"failed","succeeded":2,"failed":0,"records":2,"files":0,"requests":5,"skipped":{},"drift":[],"error":"stopped","hint":null,"seconds":0.2,"out":"output/t"}');
CREATE TABLE sightings (
        run INTEGER NOT NULL,
        url TEXT NOT NULL,
        referrer TEXT,
        skipped TEXT,
        counted INTEGER NOT NULL,
        PRIMARY KEY (run, url)
    ) WITHOUT ROWID
    ;
INSERT INTO "sightings" VALUES(1,'http://127.0.0.1:44443/',NULL,NULL,1);
INSERT INTO "sightings" VALUES(1,'http://127.0.0.1:44443/a','http://127.0.0.1:44443/',NULL,1);
INSERT INTO "sightings" VALUES(1,'http://127.0.0.1:44443/b','http://127.0.0.1:44443/a',NULL,1);
INSERT INTO "sightings" VALUES(1,'http://127.0.0.1:44443/c','http://127.0.0.1:44443/a',NULL,1);
CREATE TABLE traces (run INTEGER NOT NULL, key BLOB NOT NULL, trace TEXT NOT NULL);
CREATE UNIQUE INDEX items_by_key ON items (run, key);
CREATE INDEX records_by_run ON records (run);
CREATE UNIQUE INDEX records_by_identity ON records (run, name, format, identity)
        WHERE identity IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('records',2);
COMMIT;
PRAGMA user_version = 1;
