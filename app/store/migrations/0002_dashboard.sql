-- A repository's row carries what the overview lists, so that it reads no other table.
ALTER TABLE repositories
    ADD added_at timestamptz NOT NULL DEFAULT now(),
    -- Whether a private repository's badge is public.
    ADD badge    boolean NOT NULL DEFAULT false,
    ADD score    integer,
    ADD summary  jsonb;
CREATE INDEX repositories_by_name ON repositories (lower(owner), lower(name));
CREATE INDEX repositories_worst_first ON repositories (score, id);
CREATE INDEX repositories_by_age ON repositories (added_at);

-- What is known of each default branch.
CREATE TABLE standings (
    repository_id bigint PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    task_id       bigint NOT NULL,
    standing      json NOT NULL
);

CREATE TABLE open_rules (
    repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    rule          text COLLATE "C" NOT NULL,
    severity_rank integer NOT NULL,
    proved        boolean NOT NULL,
    findings      integer NOT NULL,
    PRIMARY KEY (repository_id, rule)
);

-- A default branch's score after each task. The first audit has task 0.
CREATE TABLE scores (
    repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    task_id       bigint NOT NULL,
    run_id        text NOT NULL,
    commit_sha    text NOT NULL,
    scored_at     timestamptz NOT NULL,
    value         integer NOT NULL,
    basis         text NOT NULL,
    PRIMARY KEY (repository_id, task_id)
);

ALTER TABLE runs
    ADD task_id     bigint REFERENCES tasks ON DELETE SET NULL,
    ADD source      text NOT NULL DEFAULT 'app',
    ADD status      text NOT NULL DEFAULT 'inconclusive',
    ADD branch      text NOT NULL DEFAULT '',
    ADD pull_number integer NOT NULL DEFAULT 0,
    -- Set for a run on what a task's commit is compared with.
    ADD on_base     boolean NOT NULL DEFAULT false,
    ADD seconds     double precision NOT NULL DEFAULT 0,
    -- Seconds from the event to the run's end.
    ADD waited      double precision,
    ADD tokens      bigint NOT NULL DEFAULT 0,
    ADD cost        double precision NOT NULL DEFAULT 0,
    -- The record with only what lists across runs need: flake results and trust.
    ADD digest      json,
    -- Set while the run is young enough to count in efforts.
    ADD recent      boolean NOT NULL DEFAULT true;
CREATE INDEX runs_by_task ON runs (task_id);
CREATE INDEX runs_by_repository ON runs (repository_id, seq);
CREATE INDEX runs_by_kind ON runs (kind, status, seq);
CREATE INDEX runs_by_source ON runs (seq) WHERE source <> 'app';
CREATE INDEX runs_with_digest ON runs (kind, seq) WHERE digest IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, seq);
CREATE INDEX runs_recent ON runs (started_at) WHERE recent;

-- Sums over each repository's recent runs, so that the overview need not read the runs.
CREATE TABLE efforts (
    repository_id bigint PRIMARY KEY REFERENCES repositories ON DELETE CASCADE,
    repairs       integer NOT NULL,
    verified      integer NOT NULL,
    fix_seconds   numeric NOT NULL,
    tokens        bigint NOT NULL,
    cost          numeric NOT NULL
);

CREATE FUNCTION count_effort() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign   integer := CASE WHEN NEW.recent THEN 1 ELSE -1 END;
    mended integer := sign * (NEW.outcome IS NOT DISTINCT FROM 'verified')::integer;
BEGIN
    INSERT INTO efforts AS e VALUES (NEW.repository_id, sign * (NEW.outcome IS NOT NULL)::integer, mended,
        mended * coalesce(NEW.waited, NEW.seconds)::numeric, sign * NEW.tokens, sign * NEW.cost::numeric)
    ON CONFLICT (repository_id) DO UPDATE SET repairs = e.repairs + excluded.repairs, verified = e.verified + excluded.verified,
        fix_seconds = e.fix_seconds + excluded.fix_seconds, tokens = e.tokens + excluded.tokens, cost = e.cost + excluded.cost;
    RETURN NULL;
END $$;
CREATE TRIGGER count_effort AFTER INSERT OR UPDATE OF recent ON runs FOR EACH ROW
    WHEN (NEW.source = 'app' AND (NEW.outcome IS NOT NULL OR NEW.tokens > 0)) EXECUTE FUNCTION count_effort();

-- What a task's sandbox work has said so far. Its records keep the same, so these rows are short-lived.
CREATE TABLE events (
    seq     bigint GENERATED ALWAYS AS IDENTITY,
    task_id bigint NOT NULL REFERENCES tasks ON DELETE CASCADE,
    event   json NOT NULL,
    PRIMARY KEY (task_id, seq)
);

-- What operators set in the dashboard, encrypted with the server's key.
CREATE TABLE secrets (
    name   text PRIMARY KEY,
    sealed bytea NOT NULL
);

-- Links, cookies and API tokens are stored as their SHA-256.
CREATE TABLE setup_links (
    hash       bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

CREATE TABLE sessions (
    hash         bytea PRIMARY KEY,
    kind         text NOT NULL,
    user_id      bigint NOT NULL,
    login        text NOT NULL,
    sealed       bytea,
    -- The repositories that GitHub said the user may read, and a byte for the role in each.
    repositories bigint[],
    roles        bytea,
    checked_at   timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL
);

CREATE TABLE operators (
    user_id bigint PRIMARY KEY,
    login   text NOT NULL
);

CREATE TABLE api_tokens (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    hash          bytea NOT NULL UNIQUE,
    repository_id bigint NOT NULL REFERENCES repositories ON DELETE CASCADE,
    name          text NOT NULL,
    created_by    text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    used_at       timestamptz
);
CREATE INDEX api_tokens_by_repository ON api_tokens (repository_id);

-- Who did what in the dashboard. An entry about the server has no repository.
CREATE TABLE audit_log (
    seq           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    logged_at     timestamptz NOT NULL DEFAULT now(),
    repository_id bigint REFERENCES repositories ON DELETE CASCADE,
    actor         text NOT NULL,
    action        text NOT NULL,
    detail        text NOT NULL
);
CREATE INDEX audit_log_by_repository ON audit_log (repository_id, seq);
