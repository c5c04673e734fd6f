-- Findings that somebody means to have. They outlive their runs: the main branch is compared with a release for months.
CREATE TABLE acceptances (
    id         BIGSERIAL PRIMARY KEY,
    project    TEXT   NOT NULL,
    created_ms BIGINT NOT NULL,
    document   TEXT   NOT NULL
);
CREATE INDEX acceptances_by_project ON acceptances (project, id);

-- The driver's estimate of how many jobs the run will have had.
ALTER TABLE runs ADD COLUMN expected_jobs BIGINT NOT NULL DEFAULT 0;
