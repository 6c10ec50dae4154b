ALTER TABLE fixes
    ADD repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    -- The record that verified the patch.
    ADD run_id        text NOT NULL,
    -- The commit that the App pushed, and how real CI ended on it.
    ADD head_sha      text NOT NULL DEFAULT '',
    ADD ci            text NOT NULL DEFAULT '',
    ADD rejected_by   text NOT NULL DEFAULT '',
    ADD created_at    timestamptz NOT NULL DEFAULT now(),
    ADD changed_at    timestamptz NOT NULL DEFAULT now();
CREATE INDEX fixes_by_repository ON fixes (repository_id, state, task_id);
CREATE INDEX fixes_by_state ON fixes (state, task_id);

-- What models have cost each installation, by UTC day.
CREATE TABLE spending (
    installation_id bigint NOT NULL REFERENCES installations ON DELETE CASCADE,
    day             date NOT NULL,
    tokens          bigint NOT NULL,
    dollars         double precision NOT NULL,
    PRIMARY KEY (installation_id, day)
);
