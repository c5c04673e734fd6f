-- What a run has confirmed while it goes on. The row goes when the run ends.
CREATE TABLE early_reports (
    run_id     BIGINT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    report     TEXT NOT NULL,
    -- The outbox entries that take back "the run goes on", should it end without a report.
    if_stopped TEXT NOT NULL
);
