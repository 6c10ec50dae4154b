-- The schema's version is in pipeproof_version. The first release counts the rows of this
-- table instead, and refuses to start on a database with more than its own five.
CREATE TABLE IF NOT EXISTS pipeproof_migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
INSERT INTO pipeproof_migrations (name)
    SELECT n || ': see pipeproof_version' FROM generate_series((SELECT count(*) + 1 FROM pipeproof_migrations), 6) n;

-- No webhook from before the database was made is meant for it.
INSERT INTO reconciled (up_to) SELECT min(applied_at) FROM pipeproof_migrations ON CONFLICT DO NOTHING;
