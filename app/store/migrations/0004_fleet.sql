-- The jobs that each process is running. One that no live process names has lost its worker.
CREATE TABLE heartbeats (
    process text PRIMARY KEY,
    jobs    bigint[] NOT NULL,
    seen_at timestamptz NOT NULL
);

-- An event that comes late must not bring back an installation's data.
CREATE TABLE uninstalled (
    installation_id bigint PRIMARY KEY,
    removed_at      timestamptz NOT NULL DEFAULT now()
);

-- How far GitHub's list of deliveries has been compared with ours. It has one row at most.
CREATE TABLE reconciled (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    up_to    timestamptz NOT NULL
);

ALTER TABLE replies ADD saved_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX replies_by_age ON replies (saved_at);
CREATE INDEX runs_by_age ON runs (started_at);
CREATE INDEX tasks_by_age ON tasks (created_at);
