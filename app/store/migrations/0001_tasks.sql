-- Webhooks already seen, so that a duplicate does nothing.
CREATE TABLE deliveries (
    guid        text PRIMARY KEY,
    event       text NOT NULL,
    action      text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX deliveries_by_age ON deliveries (received_at);

-- Everything below hangs from an installation, and is deleted with it.
CREATE TABLE installations (
    id        bigint PRIMARY KEY,
    account   text NOT NULL,
    suspended boolean NOT NULL DEFAULT false
);

CREATE TABLE repositories (
    id              bigint PRIMARY KEY,
    installation_id bigint NOT NULL REFERENCES installations ON DELETE CASCADE,
    owner           text NOT NULL,
    name            text NOT NULL,
    private         boolean NOT NULL,
    default_branch  text NOT NULL,
    -- When the default branch is next attacked without an event that asks for it.
    attack_due      timestamptz NOT NULL DEFAULT now() + interval '7 days'
);
CREATE INDEX repositories_by_installation ON repositories (installation_id, attack_due);

-- The work that one event asked for on one commit.
CREATE TABLE tasks (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key           uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    delivery      text NOT NULL,
    event         text NOT NULL,
    lane          text NOT NULL,
    commit_sha    text NOT NULL,
    subject       jsonb NOT NULL,
    once          text,
    superseded    boolean NOT NULL DEFAULT false,
    announced     boolean NOT NULL DEFAULT false,
    -- Set while GitHub is still owed something.
    pending_since timestamptz DEFAULT now(),
    refusal       text,
    -- Set once the task counts against its installation's daily cap.
    attacked_at   timestamptz,
    created_at    timestamptz NOT NULL DEFAULT now(),
    UNIQUE (repository_id, once)
);
CREATE INDEX tasks_by_commit ON tasks (repository_id, commit_sha);
CREATE INDEX tasks_attacked ON tasks (repository_id, attacked_at) WHERE attacked_at IS NOT NULL;
CREATE INDEX tasks_pending ON tasks (repository_id, lane) WHERE pending_since IS NOT NULL;

-- Records are json, since jsonb cannot hold the NUL that a log may have.
CREATE TABLE runs (
    seq           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id            text PRIMARY KEY,
    repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    kind          text NOT NULL,
    commit_sha    text NOT NULL,
    reuse_key     text,
    score         integer,
    findings      integer NOT NULL,
    outcome       text,
    started_at    timestamptz NOT NULL,
    record        json NOT NULL
);
CREATE INDEX runs_by_commit ON runs (repository_id, commit_sha);

-- Attacks without their events, logs and static findings, for later attacks to build on.
CREATE TABLE history (
    seq           bigint GENERATED ALWAYS AS IDENTITY,
    run_id        text PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    repository_id bigint NOT NULL,
    lane          text NOT NULL,
    event         text NOT NULL,
    record        json NOT NULL
);
CREATE INDEX history_by_lane ON history (repository_id, lane, seq);

CREATE TABLE checks (
    task_id     bigint NOT NULL REFERENCES tasks ON DELETE CASCADE,
    kind        text NOT NULL,
    github_id   bigint NOT NULL DEFAULT 0,
    result      json,
    progress    text NOT NULL DEFAULT '',
    published   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (task_id, kind)
);

-- The patch is bytes, since a file need not be UTF-8.
CREATE TABLE fixes (
    task_id     bigint PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    state       text NOT NULL,
    patch       bytea NOT NULL,
    approved_by text NOT NULL DEFAULT '',
    pull_number integer NOT NULL DEFAULT 0,
    note        text NOT NULL DEFAULT ''
);

-- What was last sent for each comment, review and SARIF upload.
CREATE TABLE replies (
    repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    key           text NOT NULL,
    github_id     bigint NOT NULL,
    digest        text NOT NULL,
    PRIMARY KEY (repository_id, key)
);
