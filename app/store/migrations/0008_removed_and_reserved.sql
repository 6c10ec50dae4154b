-- Repositories that the App has left, so that their late events do not bring them back.
CREATE TABLE removed_repositories (
    repository_id   bigint NOT NULL,
    installation_id bigint NOT NULL,
    removed_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository_id, installation_id)
);

-- The part of a day's allowance for models that a running task may still spend.
CREATE TABLE reservations (
    task_id         bigint PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    installation_id bigint NOT NULL,
    tokens          bigint NOT NULL,
    dollars         double precision NOT NULL,
    expires_at      timestamptz NOT NULL
);
