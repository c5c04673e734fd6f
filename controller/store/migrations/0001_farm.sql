-- For PostgreSQL and SQLite alike. Times are Unix milliseconds. Documents are farm-core's JSON.

CREATE TABLE runs (
    id         BIGSERIAL PRIMARY KEY,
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
);
CREATE INDEX runs_running ON runs (owner) WHERE state = 'running';
CREATE INDEX runs_by_topic ON runs (topic, id);
CREATE INDEX runs_by_end ON runs (ended_ms);

CREATE TABLE jobs (
    id        BIGSERIAL PRIMARY KEY,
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
CREATE INDEX jobs_queued ON jobs (queue, priority, turn, id) WHERE state = 'queued';

-- The bulk of a job, which never changes. PostgreSQL copies a whole row at each update, and a long queue of wide rows
-- would outgrow its cache.
CREATE TABLE specs (
    job_id BIGINT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    trees  TEXT   NOT NULL,
    spec   TEXT   NOT NULL
);

CREATE TABLE attempts (
    id             BIGSERIAL PRIMARY KEY,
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
    -- The stream that last said hello, or zero once that has ended.
    session BIGINT NOT NULL,
    -- As Kubernetes vouches for it; else empty.
    pod     TEXT   NOT NULL,
    state   TEXT   NOT NULL CHECK (state IN ('working', 'draining', 'drained')),
    seen_ms BIGINT NOT NULL,
    offer   TEXT   NOT NULL
);

-- What a pool's agents offer, which outlives them. Empty while its first pod is starting.
CREATE TABLE pools (
    name     TEXT PRIMARY KEY,
    template TEXT   NOT NULL,
    size     BIGINT NOT NULL,
    offer    TEXT   NOT NULL
);

-- Roles that one controller has at a time.
CREATE TABLE leases (
    name     TEXT PRIMARY KEY,
    holder   TEXT   NOT NULL,
    until_ms BIGINT NOT NULL
);

-- Outcomes that can serve again. For a build, `inputs` is the key of what the `reads` blob lists.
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

-- Writes to GitHub. A row commits together with what caused it.
CREATE TABLE outbox (
    id       BIGSERIAL PRIMARY KEY,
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
CREATE INDEX outbox_by_state ON outbox (state, due_ms);
CREATE INDEX outbox_of_thread ON outbox (thread);
CREATE INDEX outbox_of_run ON outbox (run_id);

-- What the bot has to do. A key that is here is not taken again.
CREATE TABLE errands (
    id         BIGSERIAL PRIMARY KEY,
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

-- How far the bot has read.
CREATE TABLE marks (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE series (
    id        BIGSERIAL PRIMARY KEY,
    project   TEXT NOT NULL,
    case_name TEXT NOT NULL,
    name      TEXT NOT NULL,
    gpu       TEXT NOT NULL,
    UNIQUE (project, case_name, name, gpu)
);

-- What was measured on the main branch. It outlives its run.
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
