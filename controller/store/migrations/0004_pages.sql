-- What a run is found by. Its own row is too wide to search through.
CREATE TABLE run_words (
    run_id BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    -- 'running', 'stopped', or its verdict.
    result TEXT NOT NULL,
    -- In lower case, with a space before and after each.
    words  TEXT NOT NULL,
    -- Whose change it is about. Null for a run of an earlier release.
    about  TEXT
);
INSERT INTO run_words (run_id, result, words)
SELECT id, CASE state WHEN 'done' THEN replace(verdict, '"', '') ELSE state END,
       lower(' ' || title || ' ' || head || ' ' || summary || ' ')
FROM runs;

-- What the page of a large run shows.
CREATE TABLE overviews (
    run_id   BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    document TEXT NOT NULL
);

CREATE INDEX jobs_of_case ON jobs (run_id, case_name, id);
CREATE INDEX jobs_in_order ON jobs (run_id, id);

-- The blob of what an attempt had logged when it was stopped or failed; else empty.
ALTER TABLE attempts ADD COLUMN log TEXT NOT NULL DEFAULT '';

-- What was measured off the main branch. It goes with its run.
CREATE TABLE other_timings (
    id        BIGSERIAL PRIMARY KEY,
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
CREATE INDEX other_timings_of_run ON other_timings (run_id);
CREATE INDEX other_timings_by_name ON other_timings (name, id);
