CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
CREATE TABLE acceptances (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    project    TEXT   NOT NULL,
    created_ms BIGINT NOT NULL,
    document   TEXT   NOT NULL
);
CREATE TABLE agents (
    name    TEXT PRIMARY KEY,
    owner   TEXT   NOT NULL,
    -- The stream that last said hello, or zero once that has ended.
    session BIGINT NOT NULL,
    -- As Kubernetes vouches for it; else empty.
    pod     TEXT   NOT NULL,
    state   TEXT   NOT NULL CHECK (state IN ('working', 'draining', 'drained')),
    seen_ms BIGINT NOT NULL,
    offer   TEXT   NOT NULL
);
CREATE TABLE attempts (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id         BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    number         BIGINT NOT NULL,
    agent          TEXT   NOT NULL,
    state          TEXT   NOT NULL CHECK (state IN ('running', 'done', 'failed', 'cancelled')),
    started_ms     BIGINT NOT NULL,
    lease_until_ms BIGINT NOT NULL,
    fault          TEXT   NOT NULL DEFAULT ''
, log TEXT NOT NULL DEFAULT '');
CREATE TABLE blobs (
    digest  TEXT PRIMARY KEY,
    bytes   BIGINT NOT NULL,
    used_ms BIGINT NOT NULL
);
CREATE TABLE cache (
    recipe  TEXT   NOT NULL,
    inputs  TEXT   NOT NULL,
    tier    TEXT   NOT NULL,
    reads   TEXT   NOT NULL,
    used_ms BIGINT NOT NULL,
    outcome TEXT   NOT NULL,
    PRIMARY KEY (recipe, inputs, tier)
);
CREATE TABLE early_reports (
    run_id     BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    report     TEXT NOT NULL,
    -- The outbox entries that take back "the run goes on", should it end without a report.
    if_stopped TEXT NOT NULL
);
CREATE TABLE errands (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    key        TEXT   NOT NULL UNIQUE,
    priority   BIGINT NOT NULL,
    state      TEXT   NOT NULL CHECK (state IN ('pending', 'done')),
    tries      BIGINT NOT NULL DEFAULT 0,
    created_ms BIGINT NOT NULL,
    due_ms     BIGINT NOT NULL,
    trace      TEXT   NOT NULL,
    errand     TEXT   NOT NULL
);
CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id    BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    key       TEXT   NOT NULL,
    label     TEXT   NOT NULL,
    case_name TEXT   NOT NULL,
    arch      TEXT   NOT NULL,
    queue     TEXT   NOT NULL,
    priority  BIGINT NOT NULL,
    -- Runs of one priority take turns.
    turn      BIGINT NOT NULL,
    state     TEXT   NOT NULL CHECK (state IN ('queued', 'leased', 'done', 'cancelled')),
    attempts  BIGINT NOT NULL DEFAULT 0,
    queued_ms BIGINT NOT NULL,
    -- Empty until it is done.
    outcome   TEXT   NOT NULL,
    UNIQUE (run_id, key)
);
CREATE TABLE leases (
    name     TEXT PRIMARY KEY,
    holder   TEXT   NOT NULL,
    until_ms BIGINT NOT NULL
);
CREATE TABLE marks (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
CREATE TABLE other_timings (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id    BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    project   TEXT   NOT NULL,
    case_name TEXT   NOT NULL,
    name      TEXT   NOT NULL,
    gpu       TEXT   NOT NULL,
    head      TEXT   NOT NULL,
    verdict   TEXT   NOT NULL,
    change    DOUBLE PRECISION NOT NULL,
    -- Zero without a base.
    base_us   DOUBLE PRECISION NOT NULL,
    head_us   DOUBLE PRECISION NOT NULL
);
CREATE TABLE outbox (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    owner    TEXT   NOT NULL,
    -- Zero if no run caused it.
    run_id   BIGINT NOT NULL,
    -- The comment that it is a part of; else empty.
    thread   TEXT   NOT NULL,
    -- When its run began. Of two texts for one slot, the later wins, whichever finished first.
    as_of_ms BIGINT NOT NULL,
    state    TEXT   NOT NULL CHECK (state IN ('pending', 'posted', 'silent', 'shadow', 'dropped')),
    tries    BIGINT NOT NULL DEFAULT 0,
    -- Once it is settled, when that was.
    due_ms   BIGINT NOT NULL,
    -- The URL of what was written, or the last error.
    result   TEXT   NOT NULL DEFAULT '',
    letter   TEXT   NOT NULL
);
CREATE TABLE overviews (
    run_id   BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    document TEXT NOT NULL
);
CREATE TABLE pools (
    name     TEXT PRIMARY KEY,
    template TEXT   NOT NULL,
    size     BIGINT NOT NULL,
    offer    TEXT   NOT NULL
);
CREATE TABLE run_words (
    run_id BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    -- 'running', 'stopped', or its verdict.
    result TEXT NOT NULL,
    -- In lower case, with a space before and after each.
    words  TEXT NOT NULL,
    -- Whose change it is about. Null for a run of an earlier release.
    about  TEXT
);
CREATE TABLE runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Empty for a server. A local farmctl names itself, so that several can share one database.
    owner      TEXT   NOT NULL,
    -- The controller that plans it, for as long as that holds the lease of its own name.
    driver     TEXT   NOT NULL,
    topic      TEXT   NOT NULL,
    -- The commit that the topic was at. Emptied when a push or a closed pull request ends the run.
    head       TEXT   NOT NULL,
    priority   BIGINT NOT NULL,
    trace      TEXT   NOT NULL,
    title      TEXT   NOT NULL,
    state      TEXT   NOT NULL CHECK (state IN ('running', 'done', 'stopped')),
    verdict    TEXT   NOT NULL DEFAULT '',
    summary    TEXT   NOT NULL DEFAULT '',
    created_ms BIGINT NOT NULL,
    ended_ms   BIGINT,
    request    TEXT   NOT NULL,
    report     TEXT
, expected_jobs BIGINT NOT NULL DEFAULT 0);
CREATE TABLE series (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    project   TEXT NOT NULL,
    case_name TEXT NOT NULL,
    name      TEXT NOT NULL,
    gpu       TEXT NOT NULL,
    UNIQUE (project, case_name, name, gpu)
);
CREATE TABLE specs (
    job_id BIGINT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    trees  TEXT   NOT NULL,
    spec   TEXT   NOT NULL
);
CREATE TABLE timings (
    series_id    BIGINT NOT NULL REFERENCES series (id),
    committed_ms BIGINT NOT NULL,
    head         TEXT   NOT NULL,
    -- Empty for the parent, and for none.
    base         TEXT   NOT NULL,
    run_id       BIGINT NOT NULL,
    verdict      TEXT   NOT NULL,
    change       DOUBLE PRECISION NOT NULL,
    -- Zero without a base.
    base_us      DOUBLE PRECISION NOT NULL,
    head_us      DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (series_id, committed_ms, head, base)
);
CREATE INDEX runs_running ON runs (owner) WHERE state = 'running';
CREATE INDEX runs_by_topic ON runs (topic, id);
CREATE INDEX runs_by_end ON runs (ended_ms);
CREATE INDEX jobs_queued ON jobs (queue, priority, turn, id) WHERE state = 'queued';
CREATE INDEX attempts_of_job ON attempts (job_id);
CREATE INDEX attempts_of_agent ON attempts (agent, started_ms);
CREATE INDEX attempts_running ON attempts (agent) WHERE state = 'running';
CREATE INDEX blobs_by_use ON blobs (used_ms);
CREATE INDEX outbox_by_state ON outbox (state, due_ms);
CREATE INDEX outbox_of_thread ON outbox (thread);
CREATE INDEX outbox_of_run ON outbox (run_id);
CREATE INDEX errands_pending ON errands (priority, id) WHERE state = 'pending';
CREATE INDEX acceptances_by_project ON acceptances (project, id);
CREATE INDEX jobs_of_case ON jobs (run_id, case_name, id);
CREATE INDEX jobs_in_order ON jobs (run_id, id);
CREATE INDEX other_timings_of_run ON other_timings (run_id);
CREATE INDEX other_timings_by_name ON other_timings (name, id);
INSERT INTO "_sqlx_migrations" VALUES(1,'farm','2026-12-31 22:29:05',1,X'E396F672DBEE5DBD8DC2D222DB755997DECC6C8FF9993057E50D0137E9F0A521022248C71D9090BD34396855DC794B16',2587950);
INSERT INTO "_sqlx_migrations" VALUES(2,'farm','2026-12-31 22:29:05',1,X'6C690F70453E66A2F5AB0D2B50E2CCF620BDB6EF39F3B9370D6A3C5118FCF25C3B86B37349C88B8ECB56F31F99F7DD96',1144397);
INSERT INTO "_sqlx_migrations" VALUES(3,'farm','2026-12-31 22:29:05',1,X'39C5A0D237E1D7D44CCEA5695E3AA52AF9777AF71100A58E42F552C4AE6060850A2789756B2D2D5ACB9F8874A756F5F3',463451);
INSERT INTO "_sqlx_migrations" VALUES(4,'farm','2026-12-31 22:29:05',1,X'DA72B5049212000DF29C475A2146FEECDD5572182E43B34D9D388DB347920873D8FEE93BB05AB06E7416B5444F7FA168',1502481);
