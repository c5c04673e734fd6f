-- Times are Unix milliseconds. Documents are farm-core's JSON.

CREATE TABLE runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Empty for a server. A local farmctl names itself, so that several can share one database.
    owner      TEXT    NOT NULL,
    title      TEXT    NOT NULL,
    state      TEXT    NOT NULL CHECK (state IN ('running', 'done', 'stopped')),
    summary    TEXT    NOT NULL DEFAULT '',
    created_ms INTEGER NOT NULL,
    ended_ms   INTEGER,
    request    TEXT    NOT NULL,
    report     TEXT
);
CREATE INDEX runs_running ON runs (owner) WHERE state = 'running';

CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id    INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    key       TEXT    NOT NULL,
    label     TEXT    NOT NULL,
    queue     TEXT    NOT NULL,
    state     TEXT    NOT NULL CHECK (state IN ('queued', 'leased', 'done', 'cancelled')),
    attempts  INTEGER NOT NULL DEFAULT 0,
    queued_ms INTEGER NOT NULL,
    trees     TEXT    NOT NULL,
    spec      TEXT    NOT NULL,
    outcome   TEXT,
    UNIQUE (run_id, key)
);
CREATE INDEX jobs_queued ON jobs (queue, id) WHERE state = 'queued';

CREATE TABLE attempts (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id         INTEGER NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    agent          TEXT    NOT NULL,
    state          TEXT    NOT NULL CHECK (state IN ('running', 'done', 'failed', 'cancelled')),
    started_ms     INTEGER NOT NULL,
    lease_until_ms INTEGER NOT NULL,
    fault          TEXT
);
CREATE INDEX attempts_of_job ON attempts (job_id);
CREATE INDEX attempts_running ON attempts (agent) WHERE state = 'running';

CREATE TABLE agents (
    name    TEXT PRIMARY KEY,
    owner   TEXT    NOT NULL,
    offer   TEXT    NOT NULL,
    seen_ms INTEGER NOT NULL
);

-- Outcomes that can serve again. For a build, `inputs` is the key of what the `reads` blob lists.
CREATE TABLE cache (
    recipe  TEXT    NOT NULL,
    inputs  TEXT    NOT NULL,
    tier    TEXT    NOT NULL,
    reads   TEXT    NOT NULL,
    used_ms INTEGER NOT NULL,
    outcome TEXT    NOT NULL,
    PRIMARY KEY (recipe, inputs, tier)
);

CREATE TABLE blobs (
    digest  TEXT PRIMARY KEY,
    bytes   INTEGER NOT NULL,
    used_ms INTEGER NOT NULL
);
CREATE INDEX blobs_by_use ON blobs (used_ms);

-- Comments to post. A row commits together with the end of its run.
CREATE TABLE outbox (
    run_id       INTEGER PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    state        TEXT    NOT NULL CHECK (state IN ('pending', 'posted', 'dropped')),
    tries        INTEGER NOT NULL DEFAULT 0,
    due_ms       INTEGER NOT NULL,
    -- The comment's URL, or the last error.
    result       TEXT    NOT NULL DEFAULT '',
    pull_request TEXT    NOT NULL,
    body         TEXT    NOT NULL
);
CREATE INDEX outbox_pending ON outbox (due_ms) WHERE state = 'pending';
