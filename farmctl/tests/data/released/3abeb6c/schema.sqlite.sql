CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
CREATE TABLE runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    owner      TEXT   NOT NULL,
    driver     TEXT   NOT NULL,
    topic      TEXT   NOT NULL,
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
);
CREATE INDEX runs_running ON runs (owner) WHERE state = 'running';
CREATE INDEX runs_by_topic ON runs (topic, id);
CREATE INDEX runs_by_end ON runs (ended_ms);
CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id    BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    key       TEXT   NOT NULL,
    label     TEXT   NOT NULL,
    case_name TEXT   NOT NULL,
    arch      TEXT   NOT NULL,
    queue     TEXT   NOT NULL,
    priority  BIGINT NOT NULL,
    turn      BIGINT NOT NULL,
    state     TEXT   NOT NULL CHECK (state IN ('queued', 'leased', 'done', 'cancelled')),
    attempts  BIGINT NOT NULL DEFAULT 0,
    queued_ms BIGINT NOT NULL,
    outcome   TEXT   NOT NULL,
    UNIQUE (run_id, key)
);
CREATE INDEX jobs_queued ON jobs (queue, priority, turn, id) WHERE state = 'queued';
CREATE TABLE specs (
    job_id BIGINT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    trees  TEXT   NOT NULL,
    spec   TEXT   NOT NULL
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
);
CREATE INDEX attempts_of_job ON attempts (job_id);
CREATE INDEX attempts_of_agent ON attempts (agent, started_ms);
CREATE INDEX attempts_running ON attempts (agent) WHERE state = 'running';
CREATE TABLE agents (
    name    TEXT PRIMARY KEY,
    owner   TEXT   NOT NULL,
    session BIGINT NOT NULL,
    pod     TEXT   NOT NULL,
    state   TEXT   NOT NULL CHECK (state IN ('working', 'draining', 'drained')),
    seen_ms BIGINT NOT NULL,
    offer   TEXT   NOT NULL
);
CREATE TABLE pools (
    name     TEXT PRIMARY KEY,
    template TEXT   NOT NULL,
    size     BIGINT NOT NULL,
    offer    TEXT   NOT NULL
);
CREATE TABLE leases (
    name     TEXT PRIMARY KEY,
    holder   TEXT   NOT NULL,
    until_ms BIGINT NOT NULL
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
CREATE TABLE blobs (
    digest  TEXT PRIMARY KEY,
    bytes   BIGINT NOT NULL,
    used_ms BIGINT NOT NULL
);
CREATE INDEX blobs_by_use ON blobs (used_ms);
CREATE TABLE outbox (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    owner    TEXT   NOT NULL,
    run_id   BIGINT NOT NULL,
    thread   TEXT   NOT NULL,
    as_of_ms BIGINT NOT NULL,
    state    TEXT   NOT NULL CHECK (state IN ('pending', 'posted', 'silent', 'shadow', 'dropped')),
    tries    BIGINT NOT NULL DEFAULT 0,
    due_ms   BIGINT NOT NULL,
    result   TEXT   NOT NULL DEFAULT '',
    letter   TEXT   NOT NULL
);
CREATE INDEX outbox_by_state ON outbox (state, due_ms);
CREATE INDEX outbox_of_thread ON outbox (thread);
CREATE INDEX outbox_of_run ON outbox (run_id);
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
CREATE INDEX errands_pending ON errands (priority, id) WHERE state = 'pending';
CREATE TABLE marks (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
CREATE TABLE series (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    project   TEXT NOT NULL,
    case_name TEXT NOT NULL,
    name      TEXT NOT NULL,
    gpu       TEXT NOT NULL,
    UNIQUE (project, case_name, name, gpu)
);
CREATE TABLE timings (
    series_id    BIGINT NOT NULL REFERENCES series (id),
    committed_ms BIGINT NOT NULL,
    head         TEXT   NOT NULL,
    base         TEXT   NOT NULL,
    run_id       BIGINT NOT NULL,
    verdict      TEXT   NOT NULL,
    change       DOUBLE PRECISION NOT NULL,
    base_us      DOUBLE PRECISION NOT NULL,
    head_us      DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (series_id, committed_ms, head, base)
);
INSERT INTO "_sqlx_migrations" VALUES(1,'farm','2026-12-27 05:41:30',1,X'E396F672DBEE5DBD8DC2D222DB755997DECC6C8FF9993057E50D0137E9F0A521022248C71D9090BD34396855DC794B16',12363708);
