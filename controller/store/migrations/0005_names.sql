-- The names that the code and the docs use.
ALTER TABLE errands RENAME TO tasks;
ALTER TABLE tasks RENAME COLUMN errand TO task;
DROP INDEX errands_pending;
CREATE INDEX tasks_pending ON tasks (priority, id) WHERE state = 'pending';
ALTER TABLE outbox RENAME COLUMN letter TO entry;
