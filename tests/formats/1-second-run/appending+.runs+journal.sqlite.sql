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
INSERT INTO "files" VALUES(1,'files/a.txt',X'2BE1F1484000621ACBCA432375B60F40',X'CEA3878A334B240469D159FF840B6434');
INSERT INTO "files" VALUES(1,'files/b.txt',X'F21701B61C217AC2758E1BE369C93527',X'4129E2A8044A57CE7635FD6023661CD6');
INSERT INTO "files" VALUES(1,'files/c.txt',X'F2C3F4A66E6CDE7636989F21314613B9',X'C3585B60B755FB13E6E65A16D20F1230');
INSERT INTO "files" VALUES(2,'files/a.txt',X'2BE1F1484000621ACBCA432375B60F40',X'C33CEDCE35493FC82DFAD8EE5206E23E');
INSERT INTO "files" VALUES(2,'files/b.txt',X'F21701B61C217AC2758E1BE369C93527',X'4129E2A8044A57CE7635FD6023661CD6');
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
INSERT INTO "items" VALUES(1,X'2BE1F1484000621ACBCA432375B60F40',X'','"a"',1.79854334097855210299e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.11,null],["t:page","n1","success",0.02,null],["t:page","n2","success",0.03,null]]');
INSERT INTO "items" VALUES(1,X'F21701B61C217AC2758E1BE369C93527',X'','"b"',1.79854334097932577135e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.07,null],["t:page","n1","success",0.01,null],["t:page","n2","success",0.02,null]]');
INSERT INTO "items" VALUES(1,X'F2C3F4A66E6CDE7636989F21314613B9',X'','"c"',1.79854334097981047625e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.07,null],["t:page","n1","success",0.01,null],["t:page","n2","success",0.02,null]]');
INSERT INTO "items" VALUES(1,X'',NULL,'null',1798543340.98051,1,0,NULL,NULL,'[["t:main","each","all-success",2.22,null]]');
INSERT INTO "items" VALUES(2,X'2BE1F1484000621ACBCA432375B60F40',X'','"a"',1.79854334106330752377e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.12,null],["t:page","n1","success",0.02,null],["t:page","n2","success",0.02,null]]');
INSERT INTO "items" VALUES(2,X'F21701B61C217AC2758E1BE369C93527',X'','"b"',1.79854334106407213206e+09,0,1,NULL,NULL,'[["t:page","n0","success",0.07,null],["t:page","n1","success",0.01,null],["t:page","n2","success",0.02,null]]');
CREATE TABLE latest (
        name TEXT NOT NULL,
        format TEXT NOT NULL,
        identity BLOB NOT NULL,
        run INTEGER NOT NULL,
        digest BLOB NOT NULL,
        earlier BLOB,
        PRIMARY KEY (name, format, identity)
    ) WITHOUT ROWID;
INSERT INTO "latest" VALUES('changes','csv',X'5B2261225D',2,X'57EC65E0BDB6CD4932EB675C7AE86E51',X'789844F3C5E4F3FC1D0CFAB5DA37DFEC');
INSERT INTO "latest" VALUES('changes','csv',X'5B2262225D',2,X'72A747DD6F43C03144D95096629F6E51',X'72A747DD6F43C03144D95096629F6E51');
INSERT INTO "latest" VALUES('changes','csv',X'5B2263225D',1,X'0DD13EDBA720909D05B9BD2D1C04006B',NULL);
CREATE TABLE outputs (
        run INTEGER NOT NULL,
        name TEXT NOT NULL,
        format TEXT NOT NULL,
        kept INTEGER NOT NULL,
        PRIMARY KEY (run, name, format)
    ) WITHOUT ROWID;
INSERT INTO "outputs" VALUES(1,'changes','csv',0);
INSERT INTO "outputs" VALUES(1,'records','jsonl',0);
INSERT INTO "outputs" VALUES(2,'changes','csv',3);
INSERT INTO "outputs" VALUES(2,'records','jsonl',3);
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
INSERT INTO "records" VALUES(1,1,X'2BE1F1484000621ACBCA432375B60F40','records','jsonl',NULL,1,'t:page','n0',NULL,X'7B226964223A2261222C227072696365223A317D');
INSERT INTO "records" VALUES(2,1,X'2BE1F1484000621ACBCA432375B60F40','changes','csv',X'5B2261225D',1,'t:page','n0',NULL,X'7B226964223A2261222C227072696365223A317D');
INSERT INTO "records" VALUES(3,1,X'F21701B61C217AC2758E1BE369C93527','records','jsonl',NULL,1,'t:page','n0',NULL,X'7B226964223A2262222C227072696365223A327D');
INSERT INTO "records" VALUES(4,1,X'F21701B61C217AC2758E1BE369C93527','changes','csv',X'5B2262225D',1,'t:page','n0',NULL,X'7B226964223A2262222C227072696365223A327D');
INSERT INTO "records" VALUES(5,1,X'F2C3F4A66E6CDE7636989F21314613B9','records','jsonl',NULL,1,'t:page','n0',NULL,X'7B226964223A2263222C227072696365223A337D');
INSERT INTO "records" VALUES(6,1,X'F2C3F4A66E6CDE7636989F21314613B9','changes','csv',X'5B2263225D',1,'t:page','n0',NULL,X'7B226964223A2263222C227072696365223A337D');
INSERT INTO "records" VALUES(7,2,X'2BE1F1484000621ACBCA432375B60F40','records','jsonl',NULL,1,'t:page','n0',NULL,X'7B226964223A2261222C227072696365223A347D');
INSERT INTO "records" VALUES(8,2,X'2BE1F1484000621ACBCA432375B60F40','changes','csv',X'5B2261225D',1,'t:page','n0',NULL,X'7B226964223A2261222C227072696365223A347D');
INSERT INTO "records" VALUES(9,2,X'F21701B61C217AC2758E1BE369C93527','records','jsonl',NULL,1,'t:page','n0',NULL,X'7B226964223A2262222C227072696365223A327D');
INSERT INTO "records" VALUES(10,2,X'F21701B61C217AC2758E1BE369C93527','changes','csv',X'5B2262225D',0,'t:page','n0',NULL,X'7B226964223A2262222C227072696365223A327D');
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
INSERT INTO "runs" VALUES(1,1.79854334096879863737e+09,1.79854334098404455184e+09,'c84a6fdc83ca736bd64b6eac3a7a9d1c','{"t:page":{"@context":{"@version":1.1,"@vocab":"urn:ripper:vocab:1#","nodes":{"@container":"@list"},"outputs":{"@type":"@json"},"config":{"@type":"@json"},"stateMapping":{"@type":"@json"},"body":{"@type":"@json"},"gather":{"@type":"@json"},"reservoir":{"@type":"@json"},"meta":{"@type":"@json"}},"@id":"urn:ripper:dag:t:page","@type":"DAG","name":"t:page","version":"1.0","entrypoint":"n0","nodes":[{"@id":"urn:ripper:dag:t:page/node/n0","@type":"SingleNode","name":"n0","node":"t:read","outputs":{"success":"n1"}},{"@id":"urn:ripper:dag:t:page/node/n1","@type":"SingleNode","name":"n1","node":"jsonl:append","outputs":{"success":"n2"}},{"@id":"urn:ripper:dag:t:page/node/n2","@type":"SingleNode","name":"n2","node":"csv:append","config":{"name":"changes","key":"id","changedOnly":true},"outputs":{"success":"done"}},{"@id":"urn:ripper:dag:t:page/node/done","@type":"TerminalNode","name":"done","outcome":"completed"}]},"t:main":{"@context":{"@version":1.1,"@vocab":"urn:ripper:vocab:1#","nodes":{"@container":"@list"},"outputs":{"@type":"@json"},"config":{"@type":"@json"},"stateMapping":{"@type":"@json"},"body":{"@type":"@json"},"gather":{"@type":"@json"},"reservoir":{"@type":"@json"},"meta":{"@type":"@json"}},"@id":"urn:ripper:dag:t:main","@type":"DAG","name":"t:main","version":"1.0","entrypoint":"each","nodes":[{"@id":"urn:ripper:dag:t:main/node/each","@type":"ScatterNode","name":"each","source":"items","body":{"dag":"t:page"},"concurrency":1,"outputs":{"all-success":"done","partial":"done","all-error":"done","empty":"done"}},{"@id":"urn:ripper:dag:t:main/node/done","@type":"TerminalNode","name":"done","outcome":"completed"}]}}','{"dag":"main.dag.jsonld","rateLimitMs":0,"retryBaseDelayMs":1,"retryMaxDelayMs":20,"itemsFile":"items.txt","output":{"append":true}}',1,NULL,0,0,3,1,'{"run":1,"outcome":"completed","succeeded":3,"failed":0,"records":6,"files":3,"requests":0,"skipped":{},"drift":[],"error":null,"hint":null,"seconds":0.01,"out":"appending"}');
INSERT INTO "runs" VALUES(2,1.79854334102675342561e+09,NULL,'c84a6fdc83ca736bd64b6eac3a7a9d1c','{"t:page":{"@context":{"@version":1.1,"@vocab":"urn:ripper:vocab:1#","nodes":{"@container":"@list"},"outputs":{"@type":"@json"},"config":{"@type":"@json"},"stateMapping":{"@type":"@json"},"body":{"@type":"@json"},"gather":{"@type":"@json"},"reservoir":{"@type":"@json"},"meta":{"@type":"@json"}},"@id":"urn:ripper:dag:t:page","@type":"DAG","name":"t:page","version":"1.0","entrypoint":"n0","nodes":[{"@id":"urn:ripper:dag:t:page/node/n0","@type":"SingleNode","name":"n0","node":"t:read","outputs":{"success":"n1"}},{"@id":"urn:ripper:dag:t:page/node/n1","@type":"SingleNode","name":"n1","node":"jsonl:append","outputs":{"success":"n2"}},{"@id":"urn:ripper:dag:t:page/node/n2","@type":"SingleNode","name":"n2","node":"csv:append","config":{"name":"changes","key":"id","changedOnly":true},"outputs":{"success":"done"}},{"@id":"urn:ripper:dag:t:page/node/done","@type":"TerminalNode","name":"done","outcome":"completed"}]},"t:main":{"@context":{"@version":1.1,"@vocab":"urn:ripper:vocab:1#","nodes":{"@container":"@list"},"outputs":{"@type":"@json"},"config":{"@type":"@json"},"stateMapping":{"@type":"@json"},"body":{"@type":"@json"},"gather":{"@type":"@json"},"reservoir":{"@type":"@json"},"meta":{"@type":"@json"}},"@id":"urn:ripper:dag:t:main","@type":"DAG","name":"t:main","version":"1.0","entrypoint":"each","nodes":[{"@id":"urn:ripper:dag:t:main/node/each","@type":"ScatterNode","name":"each","source":"items","body":{"dag":"t:page"},"concurrency":1,"outputs":{"all-success":"done","partial":"done","all-error":"done","empty":"done"}},{"@id":"urn:ripper:dag:t:main/node/done","@type":"TerminalNode","name":"done","outcome":"completed"}]}}','{"dag":"main.dag.jsonld","rateLimitMs":0,"retryBaseDelayMs":1,"retryMaxDelayMs":20,"itemsFile":"items.txt","output":{"append":true}}',2,NULL,0,0,2,0,'{"run":2,"outcome":"failed","succeeded":2,"failed":0,"records":3,"files":2,"requests":0,"skipped":{},"drift":[],"error":"stopped","hint":null,"seconds":0.02,"out":"appending"}');
CREATE TABLE sightings (
        run INTEGER NOT NULL,
        url TEXT NOT NULL,
        referrer TEXT,
        skipped TEXT,
        counted INTEGER NOT NULL,
        PRIMARY KEY (run, url)
    ) WITHOUT ROWID
    ;
CREATE TABLE traces (run INTEGER NOT NULL, key BLOB NOT NULL, trace TEXT NOT NULL);
CREATE UNIQUE INDEX items_by_key ON items (run, key);
CREATE INDEX records_by_run ON records (run);
CREATE UNIQUE INDEX records_by_identity ON records (run, name, format, identity)
        WHERE identity IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
INSERT INTO "sqlite_sequence" VALUES('records',10);
COMMIT;
PRAGMA user_version = 1;
