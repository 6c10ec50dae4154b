SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE TYPE public.river_job_state AS ENUM (
    'available',
    'cancelled',
    'completed',
    'discarded',
    'pending',
    'retryable',
    'running',
    'scheduled'
);


CREATE FUNCTION public.count_effort() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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


CREATE FUNCTION public.river_job_state_in_bitmask(bitmask bit, state public.river_job_state) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE state
        WHEN 'available' THEN get_bit(bitmask, 7)
        WHEN 'cancelled' THEN get_bit(bitmask, 6)
        WHEN 'completed' THEN get_bit(bitmask, 5)
        WHEN 'discarded' THEN get_bit(bitmask, 4)
        WHEN 'pending'   THEN get_bit(bitmask, 3)
        WHEN 'retryable' THEN get_bit(bitmask, 2)
        WHEN 'running'   THEN get_bit(bitmask, 1)
        WHEN 'scheduled' THEN get_bit(bitmask, 0)
        ELSE 0
    END = 1;
$$;


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.api_tokens (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    repository_id bigint NOT NULL,
    name text NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    used_at timestamp with time zone
);


ALTER TABLE public.api_tokens ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.api_tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.audit_log (
    seq bigint NOT NULL,
    logged_at timestamp with time zone DEFAULT now() NOT NULL,
    repository_id bigint,
    actor text NOT NULL,
    action text NOT NULL,
    detail text NOT NULL
);


ALTER TABLE public.audit_log ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_log_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.checks (
    task_id bigint NOT NULL,
    kind text NOT NULL,
    github_id bigint DEFAULT 0 NOT NULL,
    result json,
    progress text DEFAULT ''::text NOT NULL,
    published boolean DEFAULT false NOT NULL
);


CREATE TABLE public.deliveries (
    guid text NOT NULL,
    event text NOT NULL,
    action text NOT NULL,
    received_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE public.efforts (
    repository_id bigint NOT NULL,
    repairs integer NOT NULL,
    verified integer NOT NULL,
    fix_seconds numeric NOT NULL,
    tokens bigint NOT NULL,
    cost numeric NOT NULL
);


CREATE TABLE public.events (
    seq bigint NOT NULL,
    task_id bigint NOT NULL,
    event json NOT NULL
);


ALTER TABLE public.events ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.fixes (
    task_id bigint NOT NULL,
    state text NOT NULL,
    patch bytea NOT NULL,
    approved_by text DEFAULT ''::text NOT NULL,
    pull_number integer DEFAULT 0 NOT NULL,
    note text DEFAULT ''::text NOT NULL,
    repository_id bigint NOT NULL,
    run_id text NOT NULL,
    head_sha text DEFAULT ''::text NOT NULL,
    ci text DEFAULT ''::text NOT NULL,
    rejected_by text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE public.heartbeats (
    process text NOT NULL,
    jobs bigint[] NOT NULL,
    seen_at timestamp with time zone NOT NULL
);


CREATE TABLE public.history (
    seq bigint NOT NULL,
    run_id text NOT NULL,
    repository_id bigint NOT NULL,
    lane text NOT NULL,
    event text NOT NULL,
    record json NOT NULL
);


ALTER TABLE public.history ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.history_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.installations (
    id bigint NOT NULL,
    account text NOT NULL,
    suspended boolean DEFAULT false NOT NULL
);


CREATE TABLE public.open_rules (
    repository_id bigint NOT NULL,
    rule text NOT NULL COLLATE pg_catalog."C",
    severity_rank integer NOT NULL,
    proved boolean NOT NULL,
    findings integer NOT NULL
);


CREATE TABLE public.operators (
    user_id bigint NOT NULL,
    login text NOT NULL
);


CREATE TABLE public.pipeproof_migrations (
    name text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE public.reconciled (
    only_row boolean DEFAULT true NOT NULL,
    up_to timestamp with time zone NOT NULL,
    CONSTRAINT reconciled_only_row_check CHECK (only_row)
);


CREATE TABLE public.replies (
    repository_id bigint NOT NULL,
    key text NOT NULL,
    github_id bigint NOT NULL,
    digest text NOT NULL,
    saved_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE public.repositories (
    id bigint NOT NULL,
    installation_id bigint NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    private boolean NOT NULL,
    default_branch text NOT NULL,
    attack_due timestamp with time zone DEFAULT (now() + '7 days'::interval) NOT NULL,
    added_at timestamp with time zone DEFAULT now() NOT NULL,
    badge boolean DEFAULT false NOT NULL,
    score integer,
    summary jsonb
);


CREATE TABLE public.river_job (
    id bigint NOT NULL,
    state public.river_job_state DEFAULT 'available'::public.river_job_state NOT NULL,
    attempt smallint DEFAULT 0 NOT NULL,
    max_attempts smallint DEFAULT 25 NOT NULL,
    attempted_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finalized_at timestamp with time zone,
    scheduled_at timestamp with time zone DEFAULT now() NOT NULL,
    priority smallint DEFAULT 1 NOT NULL,
    args jsonb NOT NULL,
    attempted_by text[],
    errors jsonb[],
    kind text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    queue text DEFAULT 'default'::text NOT NULL,
    tags character varying(255)[] DEFAULT '{}'::character varying[] NOT NULL,
    unique_key bytea,
    unique_states bit(8),
    CONSTRAINT finalized_or_finalized_at_null CHECK ((((finalized_at IS NULL) AND (state <> ALL (ARRAY['cancelled'::public.river_job_state, 'completed'::public.river_job_state, 'discarded'::public.river_job_state]))) OR ((finalized_at IS NOT NULL) AND (state = ANY (ARRAY['cancelled'::public.river_job_state, 'completed'::public.river_job_state, 'discarded'::public.river_job_state]))))),
    CONSTRAINT kind_length CHECK (((char_length(kind) > 0) AND (char_length(kind) < 128))),
    CONSTRAINT max_attempts_is_positive CHECK ((max_attempts > 0)),
    CONSTRAINT priority_in_range CHECK (((priority >= 1) AND (priority <= 4))),
    CONSTRAINT queue_length CHECK (((char_length(queue) > 0) AND (char_length(queue) < 128)))
);


CREATE SEQUENCE public.river_job_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.river_job_id_seq OWNED BY public.river_job.id;


CREATE UNLOGGED TABLE public.river_leader (
    elected_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    leader_id text NOT NULL,
    name text DEFAULT 'default'::text NOT NULL,
    CONSTRAINT leader_id_length CHECK (((char_length(leader_id) > 0) AND (char_length(leader_id) < 128))),
    CONSTRAINT name_length CHECK ((name = 'default'::text))
);


CREATE TABLE public.river_migration (
    line text NOT NULL,
    version bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT line_length CHECK (((char_length(line) > 0) AND (char_length(line) < 128))),
    CONSTRAINT version_gte_1 CHECK ((version >= 1))
);


CREATE TABLE public.river_notification (
    id bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    payload text NOT NULL,
    topic text NOT NULL,
    CONSTRAINT topic_length CHECK (((length(topic) > 0) AND (length(topic) < 128)))
);


CREATE SEQUENCE public.river_notification_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER SEQUENCE public.river_notification_id_seq OWNED BY public.river_notification.id;


CREATE TABLE public.river_queue (
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    paused_at timestamp with time zone,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP NOT NULL
);


CREATE TABLE public.runs (
    seq bigint NOT NULL,
    id text NOT NULL,
    repository_id bigint NOT NULL,
    kind text NOT NULL,
    commit_sha text NOT NULL,
    reuse_key text,
    score integer,
    findings integer NOT NULL,
    outcome text,
    started_at timestamp with time zone NOT NULL,
    record json NOT NULL,
    task_id bigint,
    source text DEFAULT 'app'::text NOT NULL,
    status text DEFAULT 'inconclusive'::text NOT NULL,
    branch text DEFAULT ''::text NOT NULL,
    pull_number integer DEFAULT 0 NOT NULL,
    on_base boolean DEFAULT false NOT NULL,
    seconds double precision DEFAULT 0 NOT NULL,
    waited double precision,
    tokens bigint DEFAULT 0 NOT NULL,
    cost double precision DEFAULT 0 NOT NULL,
    digest json,
    recent boolean DEFAULT true NOT NULL
);


ALTER TABLE public.runs ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.scores (
    repository_id bigint NOT NULL,
    task_id bigint NOT NULL,
    run_id text NOT NULL,
    commit_sha text NOT NULL,
    scored_at timestamp with time zone NOT NULL,
    value integer NOT NULL,
    basis text NOT NULL
);


CREATE TABLE public.secrets (
    name text NOT NULL,
    sealed bytea NOT NULL
);


CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    kind text NOT NULL,
    user_id bigint NOT NULL,
    login text NOT NULL,
    sealed bytea,
    repositories bigint[],
    roles bytea,
    checked_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


CREATE TABLE public.setup_links (
    hash bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);


CREATE TABLE public.spending (
    installation_id bigint NOT NULL,
    day date NOT NULL,
    tokens bigint NOT NULL,
    dollars double precision NOT NULL
);


CREATE TABLE public.standings (
    repository_id bigint NOT NULL,
    task_id bigint NOT NULL,
    standing json NOT NULL
);


CREATE TABLE public.tasks (
    id bigint NOT NULL,
    key uuid DEFAULT gen_random_uuid() NOT NULL,
    repository_id bigint NOT NULL,
    delivery text NOT NULL,
    event text NOT NULL,
    lane text NOT NULL,
    commit_sha text NOT NULL,
    subject jsonb NOT NULL,
    once text,
    superseded boolean DEFAULT false NOT NULL,
    announced boolean DEFAULT false NOT NULL,
    pending_since timestamp with time zone DEFAULT now(),
    refusal text,
    attacked_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);


ALTER TABLE public.tasks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tasks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


CREATE TABLE public.uninstalled (
    installation_id bigint NOT NULL,
    removed_at timestamp with time zone DEFAULT now() NOT NULL
);


ALTER TABLE ONLY public.river_job ALTER COLUMN id SET DEFAULT nextval('public.river_job_id_seq'::regclass);


ALTER TABLE ONLY public.river_notification ALTER COLUMN id SET DEFAULT nextval('public.river_notification_id_seq'::regclass);


INSERT INTO public.checks VALUES (1, 'audit', 0, '{"conclusion":"cancelled","title":"Cancelled","summary":"This commit has been replaced."}', '', false);
INSERT INTO public.checks VALUES (1, 'attack', 0, '{"conclusion":"cancelled","title":"Cancelled","summary":"This commit has been replaced."}', '', false);
INSERT INTO public.checks VALUES (4, 'audit', 0, '{"conclusion":"cancelled","title":"Cancelled","summary":"This commit has been replaced."}', '', false);
INSERT INTO public.checks VALUES (4, 'attack', 0, '{"conclusion":"cancelled","title":"Cancelled","summary":"This commit has been replaced."}', '', false);
INSERT INTO public.checks VALUES (11, 'attack', 1032, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (8, 'attack', 1017, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (5, 'attack', 1010, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (6, 'audit', 1012, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120055-d230ec64","base_run":"20261225-120055-0789df6e"}', '', true);
INSERT INTO public.checks VALUES (6, 'attack', 1013, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (7, 'repair', 1014, '{"conclusion":"success","title":"Found a verified fix","summary":"### Job `test`: verified\n\n`gofmt` turned test from red to green.\n\n- **Kind of failure:** format\n- **Failed step:** `test -z \"$(gofmt -l .)\"`\n- **Patch from:** a fixer, `gofmt`\n\n```diff\ndiff --git a/a.go b/a.go\nindex c4d2799..2a93cde 100644\n--- a/a.go\n+++ b/a.go\n@@ -1 +1 @@\n-package  a\n+package a\n```\n\n**Red:** Without the patch, test failed in the sandbox at step \"Run test -z \\\\\"\\$(gofmt -l .)\\\\\"\".\n\n```\n##[group]Run test -z \"$(gofmt -l .)\"\n##[error]Process completed with exit code 1.\n```\n\n**Green:** With the patch, all of test passed 2 times, each in a fresh sandbox with no network.\n\n```\nsuccess  Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\nsuccess  Run test -z \"$(gofmt -l .)\"\n```","run":"20261225-120056-20b7ad1b"}', 'Running `03e0028` in the sandbox.

**Latest:** reproducing the failure', true);
INSERT INTO public.checks VALUES (3, 'attack', 1006, '{"conclusion":"success","title":"1 experiment: 1 held","summary":"**Resilience score: 98 (A)**, down 1 from 99 (A).\n\n- Survival: 38 of 40, and 39 at the base\n- Containment: 25 of 25\n- Recovery: 20 of 20\n- Coverage: 15 of 15\n\n1 experiment: 1 held.\n\n### Held\n\n- `timing`: 1 experiment","run":"20261225-120058-30793064","base_run":"20261225-120055-ce3e5e17"}', 'Running `29a4bd4` in the sandbox.

**Latest:** test: success', true);
INSERT INTO public.checks VALUES (3, 'audit', 1005, '{"conclusion":"success","title":"1 new finding, none high or critical","summary":"**Resilience score: 98 (A)**, down 1 from 99 (A). From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e\n\n### New findings\n\n#### `unpinned-uses` (low, static)\n\n[`.github/workflows/ci.yml:11`](http://127.0.0.1:37055/team0/service0/blob/20acd0df0e8952e7b7859b417b7ad25a7d25b926/.github/workflows/ci.yml#L11), job `test`: `actions/cache@main` is not pinned to a commit.\n\n```\n- uses: actions/cache@main\n```\n\n**Fix:** Pin it to a full commit hash, with the version in a comment.","run":"20261225-120055-20872553","base_run":"20261225-120055-433b8097","annotations":[{"rule":"unpinned-uses","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":11,"column":15,"job":"test","step":"Run actions/cache@main","message":"`actions/cache@main` is not pinned to a commit.","source":"      - uses: actions/cache@main","advice":"Pin it to a full commit hash, with the version in a comment.","content_hash":"0d96c6bd92dbea50d350166e","fingerprint":"df61399f78eb0c762b45f983"}],"touches_ci":true}', '', true);
INSERT INTO public.checks VALUES (8, 'audit', 1016, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120056-c9f41430","base_run":"20261225-120056-81f4937e"}', '', true);
INSERT INTO public.checks VALUES (2, 'audit', 1003, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120055-70d3ed90","base_run":"20261225-120055-9e1f68a6"}', '', true);
INSERT INTO public.checks VALUES (2, 'attack', 1018, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (5, 'audit', 1009, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120056-6e9ba9fe","base_run":"20261225-120056-1fee3a66"}', '', true);
INSERT INTO public.checks VALUES (10, 'audit', 1021, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120056-3d36c9ee","base_run":"20261225-120056-446c10ab"}', '', true);
INSERT INTO public.checks VALUES (10, 'attack', 1022, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (9, 'audit', 1019, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120056-148c3159","base_run":"20261225-120056-7eade094"}', '', true);
INSERT INTO public.checks VALUES (9, 'attack', 1026, '{"conclusion":"skipped","title":"No job''s inputs changed","summary":"This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}', '', true);
INSERT INTO public.checks VALUES (11, 'audit', 1031, '{"conclusion":"success","title":"No new findings","summary":"**Resilience score: 99 (A)**, unchanged. From static rules only.\n\nRead 1 pipeline file.\n\n\u003cdetails\u003e\u003csummary\u003e7 rules not run\u003c/summary\u003e\n\n- `archived-uses`, `impostor-commit`, `known-vulnerable-actions`, `ref-confusion`, `ref-version-mismatch`, `unpinnable-action`, `vulnerable-dependency`: the App is running offline\n\n\u003c/details\u003e","run":"20261225-120100-806b3c58","base_run":"20261225-120100-6d8e0681"}', '', true);
INSERT INTO public.checks VALUES (12, 'repair', 1033, '{"conclusion":"success","title":"Found a verified fix","summary":"### Job `test`: verified\n\n`gofmt` turned test from red to green.\n\n- **Kind of failure:** format\n- **Failed step:** `test -z \"$(gofmt -l .)\"`\n- **Patch from:** a fixer, `gofmt`\n\n```diff\ndiff --git a/last.go b/last.go\nindex c85f5dc..a31da58 100644\n--- a/last.go\n+++ b/last.go\n@@ -1 +1 @@\n-package  last\n+package last\n```\n\n**Red:** Without the patch, test failed in the sandbox at step \"Run test -z \\\\\"\\$(gofmt -l .)\\\\\"\".\n\n```\n##[group]Run test -z \"$(gofmt -l .)\"\n##[error]Process completed with exit code 1.\n```\n\n**Green:** With the patch, all of test passed 2 times, each in a fresh sandbox with no network.\n\n```\nsuccess  Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\nsuccess  Run test -z \"$(gofmt -l .)\"\n```","run":"20261225-120101-cfe8671f"}', '', true);


INSERT INTO public.deliveries VALUES ('MCLD6WGZXJLZ7C6PBJNOAJI5I5', 'pull_request', 'opened', '2026-12-25 12:00:54.720695+00');
INSERT INTO public.deliveries VALUES ('EI5JH2LZ7VOBMKCLGDGE6QJ46U', 'pull_request', 'closed', '2026-12-25 12:00:54.779199+00');
INSERT INTO public.deliveries VALUES ('OJS7VXY7JXJACPEZ4MFCEIVGF7', 'pull_request', 'opened', '2026-12-25 12:00:54.882579+00');
INSERT INTO public.deliveries VALUES ('4AOXWGGCCZZMLLXTTVG2VMSLJ7', 'pull_request', 'opened', '2026-12-25 12:00:54.976236+00');
INSERT INTO public.deliveries VALUES ('3PLX3IUP7KVYX7MB6W6X3PZQWH', 'pull_request', 'opened', '2026-12-25 12:00:55.082563+00');
INSERT INTO public.deliveries VALUES ('PZIC5YF4IICXRAAKJ36NC7HCHG', 'pull_request', 'closed', '2026-12-25 12:00:55.104023+00');
INSERT INTO public.deliveries VALUES ('AJA3WAWXTRNFN6ZH6JTCYQ6LLH', 'pull_request', 'opened', '2026-12-25 12:00:55.31855+00');
INSERT INTO public.deliveries VALUES ('TVLTQJ2RFQEQC42SU62QGXLXTK', 'pull_request', 'opened', '2026-12-25 12:00:55.487087+00');
INSERT INTO public.deliveries VALUES ('FA72JFPITCOPHN65JDPBNJSNTP', 'workflow_run', 'completed', '2026-12-25 12:00:55.542051+00');
INSERT INTO public.deliveries VALUES ('AVFFDIF5X4J4RT5YKSJUE7NGY7', 'pull_request', 'opened', '2026-12-25 12:00:55.802859+00');
INSERT INTO public.deliveries VALUES ('DNATTQ7QNKWKU6CA3CAPGNUEBG', 'pull_request', 'closed', '2026-12-25 12:00:55.856139+00');
INSERT INTO public.deliveries VALUES ('R2RPZLF7CZABPT6NEG2Q5APRD4', 'pull_request', 'opened', '2026-12-25 12:00:56.080009+00');
INSERT INTO public.deliveries VALUES ('SUW7NDWOWL4JBFJBGD2LM4SZ7Z', 'push', '', '2026-12-25 12:00:56.285966+00');
INSERT INTO public.deliveries VALUES ('BTPCBBCBGMEWQ7IXQTRZEMZWZ6', 'pull_request', 'opened', '2026-12-25 12:00:59.904278+00');
INSERT INTO public.deliveries VALUES ('WPQYL2WE7RATEIDKQWAE3RRRVD', 'workflow_run', 'completed', '2026-12-25 12:00:59.915291+00');


INSERT INTO public.efforts VALUES (1001, 2, 2, 5.842418, 0, 0);


INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (1, 7, '{"time":"2026-12-25T12:00:56.962170627Z","stage":"repair","message":"reproducing the failure"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (2, 7, '{"time":"2026-12-25T12:00:57.882102325Z","stage":"repair","message":"test: failure"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (3, 3, '{"time":"2026-12-25T12:00:57.932764798Z","stage":"attack","message":"test: success"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (4, 7, '{"time":"2026-12-25T12:00:58.025736416Z","stage":"repair","message":"running gofmt"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (5, 7, '{"time":"2026-12-25T12:00:58.118818199Z","stage":"repair","message":"verifying the patch from gofmt in fresh sandboxes with no network"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (6, 7, '{"time":"2026-12-25T12:00:58.320141697Z","stage":"repair","message":"test: success"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (7, 7, '{"time":"2026-12-25T12:00:58.37934026Z","stage":"repair","message":"test: success"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (8, 3, '{"time":"2026-12-25T12:00:58.533033344Z","stage":"attack","message":"[2/2] timing, job test: step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs: held"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (9, 3, '{"time":"2026-12-25T12:00:59.140359606Z","stage":"attack","message":"test: success"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (10, 3, '{"time":"2026-12-25T12:00:59.712448101Z","stage":"attack","message":"[3/3] timing, job test: step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs: held"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (11, 12, '{"time":"2026-12-25T12:01:01.614471194Z","stage":"repair","message":"reproducing the failure"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (12, 12, '{"time":"2026-12-25T12:01:02.020004927Z","stage":"repair","message":"test: failure"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (13, 12, '{"time":"2026-12-25T12:01:02.164276374Z","stage":"repair","message":"running gofmt"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (14, 12, '{"time":"2026-12-25T12:01:02.332247418Z","stage":"repair","message":"verifying the patch from gofmt in fresh sandboxes with no network"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (15, 12, '{"time":"2026-12-25T12:01:02.66923806Z","stage":"repair","message":"test: success"}');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (16, 12, '{"time":"2026-12-25T12:01:02.793047388Z","stage":"repair","message":"test: success"}');


INSERT INTO public.fixes VALUES (7, 'opened', '\x64696666202d2d67697420612f612e676f20622f612e676f0a696e64657820633464323739392e2e32613933636465203130303634340a2d2d2d20612f612e676f0a2b2b2b20622f612e676f0a4040202d31202b312040400a2d7061636b6167652020610a2b7061636b61676520610a', '', 9, '', 1001, '20261225-120056-20b7ad1b', 'dc953d905e4d13bf6425d0f9d89c4fe2c73bdb58', '', '', '2026-12-25 12:00:58.471015+00', '2026-12-25 12:00:58.785321+00');
INSERT INTO public.fixes VALUES (12, 'opened', '\x64696666202d2d67697420612f6c6173742e676f20622f6c6173742e676f0a696e64657820633835663564632e2e61333164613538203130303634340a2d2d2d20612f6c6173742e676f0a2b2b2b20622f6c6173742e676f0a4040202d31202b312040400a2d7061636b61676520206c6173740a2b7061636b616765206c6173740a', '', 11, '', 1001, '20261225-120101-cfe8671f', 'fc542d29350ab6410f3d3a1b6cb95bed2b23a467', '', '', '2026-12-25 12:01:02.844876+00', '2026-12-25 12:01:04.834452+00');


INSERT INTO public.history OVERRIDING SYSTEM VALUE VALUES (1, '20261225-120055-ce3e5e17', 1001, 'pull/3', 'pull_request', '{"schema":1,"run_id":"20261225-120055-ce3e5e17","kind":"attack","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:55.776126115Z","finished":"2026-12-25T12:00:58.533528197Z","score":{"value":99,"grade":"A","static_only":false,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"findings":[],"experiments":[{"id":"1dccdf8c","kind":"hung-step","agent":"timing","workflow":".github/workflows/ci.yml","job":"test","fault":"step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs","verdict":"held","reason":"the step hung, and its timeout of 5m0s would end it","seconds":0.597}],"plan":{"seed":0,"branch":"main"},"skipped":[],"jobs":[{"workflow":".github/workflows/ci.yml","job":"test","name":"test","conclusion":"success","reason":"","line":4,"definition":"050f08ebc39a7b48cdba0319","inputs":"8cb6f52173e9bf283c7f9804","steps":[{"name":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","line":8,"conclusion":"success","seconds":0.072},{"name":"Run test -z \"$(gofmt -l .)\"","line":9,"conclusion":"success","seconds":0.13}],"seconds":0.203}]}');
INSERT INTO public.history OVERRIDING SYSTEM VALUE VALUES (2, '20261225-120058-30793064', 1001, 'pull/3', 'pull_request', '{"schema":1,"run_id":"20261225-120058-30793064","kind":"attack","repository":"team0/service0","commit":"20acd0df0e8952e7b7859b417b7ad25a7d25b926","started":"2026-12-25T12:00:58.792484449Z","finished":"2026-12-25T12:00:59.712758096Z","score":{"value":98,"grade":"A","static_only":false,"parts":{"survival":38,"containment":25,"recovery":20,"coverage":15}},"findings":[],"experiments":[{"id":"1dccdf8c","kind":"hung-step","agent":"timing","workflow":".github/workflows/ci.yml","job":"test","fault":"step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs","verdict":"held","reason":"the step hung, and its timeout of 5m0s would end it","seconds":0.571}],"plan":{"seed":0,"branch":"flaw-3"},"skipped":[],"jobs":[{"workflow":".github/workflows/ci.yml","job":"test","name":"test","conclusion":"success","reason":"","line":4,"definition":"789c396646760976e4cd5b25","inputs":"fdbe40bc4637a95fb4a005f1","steps":[{"name":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","line":8,"conclusion":"success","seconds":0.075},{"name":"Run test -z \"$(gofmt -l .)\"","line":9,"conclusion":"success","seconds":0.108},{"name":"Run actions/cache@main","line":11,"conclusion":"skipped"}],"seconds":0.184}]}');


INSERT INTO public.installations VALUES (1002, 'team0', false);


INSERT INTO public.open_rules VALUES (1001, 'artipacked', 1, false, 1);


INSERT INTO public.pipeproof_migrations VALUES ('migrations/0001_tasks.sql', '2026-12-25 12:00:53.826362+00');
INSERT INTO public.pipeproof_migrations VALUES ('migrations/0002_dashboard.sql', '2026-12-25 12:00:53.826362+00');
INSERT INTO public.pipeproof_migrations VALUES ('migrations/0003_fixes.sql', '2026-12-25 12:00:53.826362+00');
INSERT INTO public.pipeproof_migrations VALUES ('migrations/0004_fleet.sql', '2026-12-25 12:00:53.826362+00');
INSERT INTO public.pipeproof_migrations VALUES ('migrations/0005_merged_fixes.sql', '2026-12-25 12:00:53.826362+00');


INSERT INTO public.reconciled VALUES (true, '2026-12-25 12:00:56+00');


INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/2/head@ff9a12cc2c4e63878fb1d23d25b18abbd8274fd4', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:00:55.356505+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/6/head@03e002831e8d672589b21270cb02aa1bb7a24cf2', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:00:56.012528+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/5/head@287b308713facb03479f88664765634aa24363ef', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:00:56.463318+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/7/head@1ec9da63091dd02931d3ab131df393016ba9743a', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:00:56.65471+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/heads/main@3970846b2b6d0b8d3cdcc7146ca81a45f64ca149', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:00:56.890829+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/8/head@adc2c3472e524957f6351d24dfd7fd57602eb1b0', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:00:56.891549+00');
INSERT INTO public.replies VALUES (1001, 'comment/3', 1011, 'e5ffd0d80bfdda22b49903b3', '2026-12-25 12:00:59.753235+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/3/head@20acd0df0e8952e7b7859b417b7ad25a7d25b926', 0, 'e5473297e8f78ed331b8e3da', '2026-12-25 12:00:59.767212+00');
INSERT INTO public.replies VALUES (1001, 'sarif/refs/pull/10/head@72760952e89f30e3d98ee05978c1152ecb1f174f', 0, '8489a976b29a92be3d67708c', '2026-12-25 12:01:00.102134+00');


INSERT INTO public.repositories VALUES (1001, 1002, 'team0', 'service0', true, 'main', '2027-01-01 12:00:54.720695+00', '2026-12-25 12:00:54.720695+00', false, 99, '{"time": "2026-12-25T12:00:56.661484374Z", "basis": "static", "trend": [99], "findings": {"low": 1}}');


INSERT INTO public.river_job VALUES (1, 'completed', 1, 8, '2026-12-25 12:00:54.74331+00', '2026-12-25 12:00:54.735546+00', '2026-12-25 12:00:54.789547+00', '2026-12-25 12:00:54.735546+00', 1, '{"task_id": 1}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'admit', '{"cancel_attempted_at": "2026-12-25T12:00:54.784134265Z"}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (2, 'completed', 1, 8, '2026-12-25 12:00:54.789689+00', '2026-12-25 12:00:54.783838+00', '2026-12-25 12:00:54.822832+00', '2026-12-25 12:00:54.783838+00', 1, '{"task_id": 1}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (4, 'completed', 1, 8, '2026-12-25 12:00:54.894361+00', '2026-12-25 12:00:54.891151+00', '2026-12-25 12:00:54.923101+00', '2026-12-25 12:00:54.891151+00', 1, '{"task_id": 2}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (3, 'completed', 1, 8, '2026-12-25 12:00:54.799048+00', '2026-12-25 12:00:54.792059+00', '2026-12-25 12:00:54.824969+00', '2026-12-25 12:00:54.792059+00', 1, '{"task_id": 1}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (7, 'completed', 1, 8, '2026-12-25 12:00:54.980161+00', '2026-12-25 12:00:54.978366+00', '2026-12-25 12:00:55.007115+00', '2026-12-25 12:00:54.978366+00', 1, '{"task_id": 3}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (11, 'completed', 1, 8, '2026-12-25 12:00:55.111803+00', '2026-12-25 12:00:55.109758+00', '2026-12-25 12:00:55.135964+00', '2026-12-25 12:00:55.109758+00', 1, '{"task_id": 4}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (10, 'completed', 1, 8, '2026-12-25 12:00:55.088337+00', '2026-12-25 12:00:55.084224+00', '2026-12-25 12:00:55.116728+00', '2026-12-25 12:00:55.084224+00', 1, '{"task_id": 4}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'admit', '{"cancel_attempted_at": "2026-12-25T12:00:55.109463625Z"}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (12, 'completed', 1, 8, '2026-12-25 12:00:55.132436+00', '2026-12-25 12:00:55.122115+00', '2026-12-25 12:00:55.144338+00', '2026-12-25 12:00:55.122115+00', 1, '{"task_id": 4}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (6, 'completed', 1, 5, '2026-12-25 12:00:54.919025+00', '2026-12-25 12:00:54.912959+00', '2026-12-25 12:00:55.293835+00', '2026-12-25 12:00:54.912959+00', 1, '{"task_id": 2}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (9, 'completed', 1, 5, '2026-12-25 12:00:55.006252+00', '2026-12-25 12:00:55.002028+00', '2026-12-25 12:00:55.384424+00', '2026-12-25 12:00:55.002028+00', 1, '{"task_id": 3}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (8, 'completed', 1, 8, '2026-12-25 12:00:55.258455+00', '2026-12-25 12:00:55.002028+00', '2026-12-25 12:00:55.414077+00', '2026-12-25 12:00:55.051978+00', 1, '{"task_id": 3, "not_before": "2026-12-25T12:00:55.051955912Z"}', '{vm_2026_12_25T12_00_54_190687,vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (19, 'completed', 1, 8, '2026-12-25 12:00:55.494523+00', '2026-12-25 12:00:55.489974+00', '2026-12-25 12:00:55.517302+00', '2026-12-25 12:00:55.489974+00', 1, '{"task_id": 6}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (22, 'completed', 1, 8, '2026-12-25 12:00:55.548973+00', '2026-12-25 12:00:55.545777+00', '2026-12-25 12:00:55.591314+00', '2026-12-25 12:00:55.545777+00', 1, '{"task_id": 7}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (16, 'completed', 1, 8, '2026-12-25 12:00:55.385969+00', '2026-12-25 12:00:55.382464+00', '2026-12-25 12:00:55.663892+00', '2026-12-25 12:00:55.382464+00', 1, '{"task_id": 3}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (25, 'completed', 1, 8, '2026-12-25 12:00:55.808801+00', '2026-12-25 12:00:55.806759+00', '2026-12-25 12:00:55.835636+00', '2026-12-25 12:00:55.806759+00', 1, '{"task_id": 8}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (21, 'completed', 1, 5, '2026-12-25 12:00:55.51621+00', '2026-12-25 12:00:55.513481+00', '2026-12-25 12:00:55.983393+00', '2026-12-25 12:00:55.513481+00', 1, '{"task_id": 6}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (28, 'completed', 1, 8, '2026-12-25 12:00:55.982938+00', '2026-12-25 12:00:55.976243+00', '2026-12-25 12:00:56.026389+00', '2026-12-25 12:00:55.976243+00', 1, '{"task_id": 6}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (18, 'completed', 1, 5, '2026-12-25 12:00:55.540385+00', '2026-12-25 12:00:55.419063+00', '2026-12-25 12:00:56.220694+00', '2026-12-25 12:00:55.530562+00', 1, '{"task_id": 5}', '{vm_2026_12_25T12_00_54_190687,vm_2026_12_25T12_00_54_022430}', NULL, 'audit', '{"snoozes": 1}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (29, 'completed', 1, 8, '2026-12-25 12:00:56.092785+00', '2026-12-25 12:00:56.090443+00', '2026-12-25 12:00:56.129784+00', '2026-12-25 12:00:56.090443+00', 1, '{"task_id": 9}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (33, 'completed', 1, 8, '2026-12-25 12:00:56.293618+00', '2026-12-25 12:00:56.290045+00', '2026-12-25 12:00:56.346224+00', '2026-12-25 12:00:56.290045+00', 1, '{"task_id": 10}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (5, 'completed', 1, 8, '2026-12-25 12:00:56.219825+00', '2026-12-25 12:00:54.912959+00', '2026-12-25 12:00:56.287656+00', '2026-12-25 12:00:56.218949+00', 2, '{"task_id": 2, "not_before": "2026-12-25T12:00:54.96292623Z"}', '{vm_2026_12_25T12_00_54_333037,vm_2026_12_25T12_00_54_190687,vm_2026_12_25T12_00_54_481950}', NULL, 'publish', '{"snoozes": 2}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (32, 'completed', 1, 8, '2026-12-25 12:00:56.41837+00', '2026-12-25 12:00:56.215138+00', '2026-12-25 12:00:56.470639+00', '2026-12-25 12:00:56.407965+00', 1, '{"task_id": 5}', '{vm_2026_12_25T12_00_54_333037,vm_2026_12_25T12_00_54_481950}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (36, 'completed', 1, 1, '2026-12-25 12:00:56.52148+00', '2026-12-25 12:00:56.519168+00', '2026-12-25 12:00:56.538891+00', '2026-12-25 12:00:56.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'sweep', '{"periodic": true}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (37, 'completed', 1, 1, '2026-12-25 12:00:56.52148+00', '2026-12-25 12:00:56.519168+00', '2026-12-25 12:00:56.52958+00', '2026-12-25 12:00:56.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'schedule', '{"periodic": true}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (38, 'completed', 1, 1, '2026-12-25 12:00:56.52148+00', '2026-12-25 12:00:56.519168+00', '2026-12-25 12:00:56.53853+00', '2026-12-25 12:00:56.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'reconcile', '{"periodic": true}', 'github', '{}', '\xec606c05cce181cf446824e57795f28ba000220ac08fda32382cb6433e9a8f78', B'11110001');
INSERT INTO public.river_job VALUES (13, 'completed', 1, 8, '2026-12-25 12:00:56.478706+00', '2026-12-25 12:00:55.285573+00', '2026-12-25 12:00:56.500685+00', '2026-12-25 12:00:56.451881+00', 2, '{"task_id": 2}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (41, 'completed', 1, 8, '2026-12-25 12:00:56.81528+00', '2026-12-25 12:00:56.812067+00', '2026-12-25 12:00:56.919228+00', '2026-12-25 12:00:56.812067+00', 1, '{"task_id": 10}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (42, 'completed', 1, 8, '2026-12-25 12:00:57.754925+00', '2026-12-25 12:00:57.749294+00', '2026-12-25 12:00:57.788555+00', '2026-12-25 12:00:57.749294+00', 1, '{"task_id": 7}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (39, 'completed', 1, 8, '2026-12-25 12:00:57.883925+00', '2026-12-25 12:00:56.57017+00', '2026-12-25 12:00:57.90519+00', '2026-12-25 12:00:57.870473+00', 1, '{"task_id": 8}', '{vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_333037,vm_2026_12_25T12_00_54_022430}', NULL, 'publish', '{"snoozes": 2}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (43, 'completed', 1, 8, '2026-12-25 12:00:58.469501+00', '2026-12-25 12:00:58.464472+00', '2026-12-25 12:00:58.538341+00', '2026-12-25 12:00:58.464472+00', 1, '{"task_id": 3}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (45, 'completed', 1, 1, '2026-12-25 12:00:59.524289+00', '2026-12-25 12:00:59.519668+00', '2026-12-25 12:00:59.527925+00', '2026-12-25 12:00:59.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'schedule', '{"periodic": true}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (15, 'completed', 1, 3, '2026-12-25 12:00:55.385423+00', '2026-12-25 12:00:55.377542+00', '2026-12-25 12:00:59.742282+00', '2026-12-25 12:00:55.377542+00', 1, '{"base": "29a4bd4ff9342d0f1a6979cdf63a40502d55352f", "task_id": 3, "settings": {}}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'attack', '{}', 'sandbox', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (14, 'completed', 1, 8, '2026-12-25 12:00:55.348157+00', '2026-12-25 12:00:55.326135+00', '2026-12-25 12:00:55.425776+00', '2026-12-25 12:00:55.326135+00', 1, '{"task_id": 5}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (20, 'completed', 1, 8, '2026-12-25 12:00:55.587262+00', '2026-12-25 12:00:55.513481+00', '2026-12-25 12:00:55.659826+00', '2026-12-25 12:00:55.563463+00', 1, '{"task_id": 6, "not_before": "2026-12-25T12:00:55.563453046Z"}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (31, 'completed', 1, 5, '2026-12-25 12:00:56.130341+00', '2026-12-25 12:00:56.126176+00', '2026-12-25 12:00:56.756304+00', '2026-12-25 12:00:56.126176+00', 1, '{"task_id": 9}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (30, 'completed', 1, 8, '2026-12-25 12:00:56.90116+00', '2026-12-25 12:00:56.126176+00', '2026-12-25 12:00:56.971664+00', '2026-12-25 12:00:56.886426+00', 1, '{"task_id": 9, "not_before": "2026-12-25T12:00:56.175497503Z"}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_333037,vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{"snoozes": 4}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (44, 'completed', 1, 8, '2026-12-25 12:00:58.478683+00', '2026-12-25 12:00:58.473261+00', '2026-12-25 12:00:58.806331+00', '2026-12-25 12:00:58.473261+00', 1, '{"task_id": 7}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (17, 'completed', 1, 8, '2026-12-25 12:00:55.495151+00', '2026-12-25 12:00:55.419063+00', '2026-12-25 12:00:55.624471+00', '2026-12-25 12:00:55.469013+00', 1, '{"task_id": 5, "not_before": "2026-12-25T12:00:55.46900994Z"}', '{vm_2026_12_25T12_00_54_190687,vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (23, 'completed', 1, 8, '2026-12-25 12:00:55.795038+00', '2026-12-25 12:00:55.586217+00', '2026-12-25 12:00:55.849194+00', '2026-12-25 12:00:55.636192+00', 1, '{"task_id": 7, "not_before": "2026-12-25T12:00:55.636172681Z"}', '{vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (26, 'completed', 1, 8, '2026-12-25 12:00:56.061096+00', '2026-12-25 12:00:55.827431+00', '2026-12-25 12:00:56.190539+00', '2026-12-25 12:00:55.877399+00', 1, '{"task_id": 8, "not_before": "2026-12-25T12:00:55.87736319Z"}', '{vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (34, 'completed', 1, 8, '2026-12-25 12:00:56.588416+00', '2026-12-25 12:00:56.332572+00', '2026-12-25 12:00:56.634759+00', '2026-12-25 12:00:56.382465+00', 1, '{"task_id": 10, "not_before": "2026-12-25T12:00:56.382449112Z"}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (27, 'completed', 1, 5, '2026-12-25 12:00:55.83235+00', '2026-12-25 12:00:55.827431+00', '2026-12-25 12:00:56.576428+00', '2026-12-25 12:00:55.827431+00', 1, '{"task_id": 8}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (35, 'completed', 1, 5, '2026-12-25 12:00:56.343283+00', '2026-12-25 12:00:56.332572+00', '2026-12-25 12:00:56.815978+00', '2026-12-25 12:00:56.332572+00', 1, '{"task_id": 10}', '{vm_2026_12_25T12_00_54_190687}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (40, 'completed', 1, 8, '2026-12-25 12:00:56.754797+00', '2026-12-25 12:00:56.750477+00', '2026-12-25 12:00:56.954348+00', '2026-12-25 12:00:56.750477+00', 1, '{"task_id": 9}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (24, 'completed', 1, 3, '2026-12-25 12:00:56.060056+00', '2026-12-25 12:00:55.586217+00', '2026-12-25 12:00:58.478406+00', '2026-12-25 12:00:56.006981+00', 1, '{"task_id": 7}', '{vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_022430}', NULL, 'repair', '{"snoozes": 1}', 'sandbox', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (49, 'completed', 1, 8, '2026-12-25 12:01:00.174133+00', '2026-12-25 12:00:59.916812+00', '2026-12-25 12:01:00.221855+00', '2026-12-25 12:01:00.034536+00', 1, '{"task_id": 12}', '{vm_2026_12_25T12_00_54_333037,vm_2026_12_25T12_00_54_333037}', NULL, 'admit', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (52, 'completed', 1, 8, '2026-12-25 12:01:01.127535+00', '2026-12-25 12:01:00.07535+00', '2026-12-25 12:01:01.133515+00', '2026-12-25 12:01:01.110018+00', 1, '{"task_id": 11}', '{vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (46, 'completed', 1, 1, '2026-12-25 12:00:59.524359+00', '2026-12-25 12:00:59.519668+00', '2026-12-25 12:00:59.538429+00', '2026-12-25 12:00:59.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'sweep', '{"periodic": true}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (47, 'completed', 1, 8, '2026-12-25 12:00:59.738323+00', '2026-12-25 12:00:59.733315+00', '2026-12-25 12:00:59.778762+00', '2026-12-25 12:00:59.733315+00', 1, '{"task_id": 3}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'publish', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (48, 'completed', 1, 8, '2026-12-25 12:00:59.907918+00', '2026-12-25 12:00:59.905612+00', '2026-12-25 12:00:59.936251+00', '2026-12-25 12:00:59.905612+00', 1, '{"task_id": 11}', '{vm_2026_12_25T12_00_54_481950}', NULL, 'admit', '{}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (51, 'completed', 1, 5, '2026-12-25 12:00:59.931676+00', '2026-12-25 12:00:59.92424+00', '2026-12-25 12:01:00.076542+00', '2026-12-25 12:00:59.92424+00', 1, '{"task_id": 11}', '{vm_2026_12_25T12_00_54_333037}', NULL, 'audit', '{}', 'audit', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (50, 'completed', 1, 8, '2026-12-25 12:01:00.174133+00', '2026-12-25 12:00:59.92424+00', '2026-12-25 12:01:00.20985+00', '2026-12-25 12:00:59.974209+00', 1, '{"task_id": 11, "not_before": "2026-12-25T12:00:59.974196444Z"}', '{vm_2026_12_25T12_00_54_333037,vm_2026_12_25T12_00_54_333037}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (53, 'completed', 1, 8, '2026-12-25 12:01:00.333576+00', '2026-12-25 12:01:00.212777+00', '2026-12-25 12:01:00.362323+00', '2026-12-25 12:01:00.262786+00', 1, '{"task_id": 12, "not_before": "2026-12-25T12:01:00.262723664Z"}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_481950}', NULL, 'publish', '{"snoozes": 1}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (55, 'completed', 1, 1, '2026-12-25 12:01:02.523271+00', '2026-12-25 12:01:02.51938+00', '2026-12-25 12:01:02.535148+00', '2026-12-25 12:01:02.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'sweep', '{"periodic": true}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (56, 'completed', 1, 1, '2026-12-25 12:01:02.523271+00', '2026-12-25 12:01:02.51938+00', '2026-12-25 12:01:02.530345+00', '2026-12-25 12:01:02.518978+00', 1, '{}', '{vm_2026_12_25T12_00_54_022430}', NULL, 'schedule', '{"periodic": true}', 'github', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (54, 'completed', 1, 3, '2026-12-25 12:01:01.243713+00', '2026-12-25 12:01:00.212777+00', '2026-12-25 12:01:02.84914+00', '2026-12-25 12:01:01.229136+00', 1, '{"task_id": 12}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_022430}', NULL, 'repair', '{"snoozes": 1}', 'sandbox', '{}', NULL, NULL);
INSERT INTO public.river_job VALUES (57, 'completed', 1, 8, '2026-12-25 12:01:04.614194+00', '2026-12-25 12:01:02.845334+00', '2026-12-25 12:01:04.852955+00', '2026-12-25 12:01:04.568879+00', 1, '{"task_id": 12}', '{vm_2026_12_25T12_00_54_022430,vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_481950,vm_2026_12_25T12_00_54_190687}', NULL, 'publish', '{"snoozes": 3}', 'github', '{}', NULL, NULL);


INSERT INTO public.river_migration VALUES ('main', 1, '2026-12-25 12:00:53.722426+00');
INSERT INTO public.river_migration VALUES ('main', 2, '2026-12-25 12:00:53.735764+00');
INSERT INTO public.river_migration VALUES ('main', 3, '2026-12-25 12:00:53.766519+00');
INSERT INTO public.river_migration VALUES ('main', 4, '2026-12-25 12:00:53.76858+00');
INSERT INTO public.river_migration VALUES ('main', 5, '2026-12-25 12:00:53.773951+00');
INSERT INTO public.river_migration VALUES ('main', 6, '2026-12-25 12:00:53.790536+00');
INSERT INTO public.river_migration VALUES ('main', 7, '2026-12-25 12:00:53.802494+00');
INSERT INTO public.river_migration VALUES ('main', 8, '2026-12-25 12:00:53.822622+00');


INSERT INTO public.river_queue VALUES ('github', '2026-12-25 12:00:54.042966+00', '{}', NULL, '2026-12-25 12:00:54.493149+00');
INSERT INTO public.river_queue VALUES ('audit', '2026-12-25 12:00:54.047439+00', '{}', NULL, '2026-12-25 12:00:54.498402+00');
INSERT INTO public.river_queue VALUES ('sandbox', '2026-12-25 12:00:54.051669+00', '{}', NULL, '2026-12-25 12:00:54.502019+00');


INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, '20261225-120055-9e1f68a6', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:55.117751+00', '{"schema":1,"run_id":"20261225-120055-9e1f68a6","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:55.117751704Z","finished":"2026-12-25T12:00:55.191544465Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 2, 'app', 'passed', 'notes-2', 2, true, 0.073, 0.398409, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (2, '20261225-120055-70d3ed90', 1001, 'audit', 'ff9a12cc2c4e63878fb1d23d25b18abbd8274fd4', NULL, 99, 1, NULL, '2026-12-25 12:00:55.200048+00', '{"schema":1,"run_id":"20261225-120055-70d3ed90","kind":"audit","repository":"team0/service0","commit":"ff9a12cc2c4e63878fb1d23d25b18abbd8274fd4","started":"2026-12-25T12:00:55.200048307Z","finished":"2026-12-25T12:00:55.224527034Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 2, 'app', 'passed', 'notes-2', 2, false, 0.024, 0.398409, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (3, '20261225-120055-433b8097', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:55.234668+00', '{"schema":1,"run_id":"20261225-120055-433b8097","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:55.234668914Z","finished":"2026-12-25T12:00:55.244898491Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 3, 'app', 'passed', 'flaw-3', 3, true, 0.01, 0.358462, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (4, '20261225-120055-20872553', 1001, 'audit', '20acd0df0e8952e7b7859b417b7ad25a7d25b926', NULL, 98, 2, NULL, '2026-12-25 12:00:55.24774+00', '{"schema":1,"run_id":"20261225-120055-20872553","kind":"audit","repository":"team0/service0","commit":"20acd0df0e8952e7b7859b417b7ad25a7d25b926","started":"2026-12-25T12:00:55.247740105Z","finished":"2026-12-25T12:00:55.259823199Z","score":{"value":98,"grade":"A","static_only":true,"parts":{"survival":38,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"},{"rule":"unpinned-uses","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":11,"column":15,"job":"test","step":"Run actions/cache@main","message":"`actions/cache@main` is not pinned to a commit.","source":"      - uses: actions/cache@main","advice":"Pin it to a full commit hash, with the version in a comment.","content_hash":"0d96c6bd92dbea50d350166e","fingerprint":"df61399f78eb0c762b45f983"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 3, 'app', 'passed', 'flaw-3', 3, false, 0.012, 0.358462, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (5, '20261225-120055-0789df6e', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:55.79054+00', '{"schema":1,"run_id":"20261225-120055-0789df6e","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:55.790540353Z","finished":"2026-12-25T12:00:55.826771007Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 6, 'app', 'passed', 'format-7', 6, true, 0.036, 0.483684, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (6, '20261225-120055-d230ec64', 1001, 'audit', '03e002831e8d672589b21270cb02aa1bb7a24cf2', NULL, 99, 1, NULL, '2026-12-25 12:00:55.8341+00', '{"schema":1,"run_id":"20261225-120055-d230ec64","kind":"audit","repository":"team0/service0","commit":"03e002831e8d672589b21270cb02aa1bb7a24cf2","started":"2026-12-25T12:00:55.834100987Z","finished":"2026-12-25T12:00:55.861699907Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 6, 'app', 'passed', 'format-7', 6, false, 0.027, 0.483684, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (7, '20261225-120056-1fee3a66', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:56.036019+00', '{"schema":1,"run_id":"20261225-120056-1fee3a66","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:56.036019058Z","finished":"2026-12-25T12:00:56.053048795Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 5, 'app', 'passed', 'notes-6', 5, true, 0.017, 0.894755, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (8, '20261225-120056-6e9ba9fe', 1001, 'audit', '287b308713facb03479f88664765634aa24363ef', NULL, 99, 1, NULL, '2026-12-25 12:00:56.05389+00', '{"schema":1,"run_id":"20261225-120056-6e9ba9fe","kind":"audit","repository":"team0/service0","commit":"287b308713facb03479f88664765634aa24363ef","started":"2026-12-25T12:00:56.053890548Z","finished":"2026-12-25T12:00:56.106774064Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 5, 'app', 'passed', 'notes-6', 5, false, 0.052, 0.894755, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (9, '20261225-120056-81f4937e', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:56.282371+00', '{"schema":1,"run_id":"20261225-120056-81f4937e","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:56.282371914Z","finished":"2026-12-25T12:00:56.398421877Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 8, 'app', 'passed', 'notes-8', 7, true, 0.116, 0.758954, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (10, '20261225-120056-c9f41430', 1001, 'audit', '1ec9da63091dd02931d3ab131df393016ba9743a', NULL, 99, 1, NULL, '2026-12-25 12:00:56.402108+00', '{"schema":1,"run_id":"20261225-120056-c9f41430","kind":"audit","repository":"team0/service0","commit":"1ec9da63091dd02931d3ab131df393016ba9743a","started":"2026-12-25T12:00:56.40210851Z","finished":"2026-12-25T12:00:56.430950899Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 8, 'app', 'passed', 'notes-8', 7, false, 0.028, 0.758954, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (11, '20261225-120056-7eade094', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:56.568212+00', '{"schema":1,"run_id":"20261225-120056-7eade094","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:56.568212211Z","finished":"2026-12-25T12:00:56.596815498Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 9, 'app', 'passed', 'notes-10', 8, true, 0.028, 0.665851, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (12, '20261225-120056-148c3159', 1001, 'audit', 'adc2c3472e524957f6351d24dfd7fd57602eb1b0', NULL, 99, 1, NULL, '2026-12-25 12:00:56.61106+00', '{"schema":1,"run_id":"20261225-120056-148c3159","kind":"audit","repository":"team0/service0","commit":"adc2c3472e524957f6351d24dfd7fd57602eb1b0","started":"2026-12-25T12:00:56.611060907Z","finished":"2026-12-25T12:00:56.658509446Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 9, 'app', 'passed', 'notes-10', 8, false, 0.047, 0.665851, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (13, '20261225-120056-446c10ab', 1001, 'audit', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', NULL, 99, 1, NULL, '2026-12-25 12:00:56.612829+00', '{"schema":1,"run_id":"20261225-120056-446c10ab","kind":"audit","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:56.61282901Z","finished":"2026-12-25T12:00:56.654361094Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 10, 'app', 'passed', 'main', 0, true, 0.041, 0.512093, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (14, '20261225-120056-3d36c9ee', 1001, 'audit', '3970846b2b6d0b8d3cdcc7146ca81a45f64ca149', NULL, 99, 1, NULL, '2026-12-25 12:00:56.661484+00', '{"schema":1,"run_id":"20261225-120056-3d36c9ee","kind":"audit","repository":"team0/service0","commit":"3970846b2b6d0b8d3cdcc7146ca81a45f64ca149","started":"2026-12-25T12:00:56.661484374Z","finished":"2026-12-25T12:00:56.700814645Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 10, 'app', 'passed', 'main', 0, false, 0.039, 0.512093, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (15, '20261225-120056-20b7ad1b', 1001, 'repair', '03e002831e8d672589b21270cb02aa1bb7a24cf2', '3a157e12a33ade3d44f5d5ff', NULL, 0, 'verified', '2026-12-25 12:00:56.948874+00', '{"schema":1,"run_id":"20261225-120056-20b7ad1b","kind":"repair","repository":"team0/service0","commit":"03e002831e8d672589b21270cb02aa1bb7a24cf2","started":"2026-12-25T12:00:56.948874213Z","finished":"2026-12-25T12:00:58.413638824Z","findings":[],"experiments":[],"skipped":[],"repair":{"outcome":"verified","category":"format","reason":"gofmt turned test from red to green","workflow":".github/workflows/ci.yml","job":"test","patch":"diff --git a/a.go b/a.go\nindex c4d2799..2a93cde 100644\n--- a/a.go\n+++ b/a.go\n@@ -1 +1 @@\n-package  a\n+package a\n","source":"fixer","fixer":"gofmt","model_calls":0,"candidates":1,"suspects":[],"triage":{"category":"unknown","failed_step":"test -z \"$(gofmt -l .)\"","tests":[],"excerpt":[{"line":1,"text":"##[group]Run test -z \"$(gofmt -l .)\""},{"line":5,"text":"##[error]Process completed with exit code 1."}],"fingerprint":"68d91965af663292ebb85156"},"red":{"summary":"Without the patch, test failed in the sandbox at step \"Run test -z \\\"$(gofmt -l .)\\\"\".","output":"##[group]Run test -z \"$(gofmt -l .)\"\n##[error]Process completed with exit code 1.\n"},"green":{"summary":"With the patch, all of test passed 2 times, each in a fresh sandbox with no network.","output":"success  Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\nsuccess  Run test -z \"$(gofmt -l .)\"\n"}},"events":[{"time":"2026-12-25T12:00:56.962170627Z","stage":"repair","message":"reproducing the failure"},{"time":"2026-12-25T12:00:57.882102325Z","stage":"repair","message":"test: failure"},{"time":"2026-12-25T12:00:58.025736416Z","stage":"repair","message":"running gofmt"},{"time":"2026-12-25T12:00:58.118818199Z","stage":"repair","message":"verifying the patch from gofmt in fresh sandboxes with no network"},{"time":"2026-12-25T12:00:58.320141697Z","stage":"repair","message":"test: success"},{"time":"2026-12-25T12:00:58.37934026Z","stage":"repair","message":"test: success"}]}', 7, 'app', 'passed', 'format-7', 6, false, 1.464, 2.918589, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (16, '20261225-120055-ce3e5e17', 1001, 'attack', '29a4bd4ff9342d0f1a6979cdf63a40502d55352f', 'd88eff0c95c80227574260a6', 99, 1, NULL, '2026-12-25 12:00:55.776126+00', '{"schema":1,"run_id":"20261225-120055-ce3e5e17","kind":"attack","repository":"team0/service0","commit":"29a4bd4ff9342d0f1a6979cdf63a40502d55352f","started":"2026-12-25T12:00:55.776126115Z","finished":"2026-12-25T12:00:58.533528197Z","score":{"value":99,"grade":"A","static_only":false,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[{"id":"1dccdf8c","kind":"hung-step","agent":"timing","workflow":".github/workflows/ci.yml","job":"test","fault":"step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs","verdict":"held","reason":"the step hung, and its timeout of 5m0s would end it","seconds":0.597}],"plan":{"seed":0,"branch":"main"},"skipped":[],"not_run":[{"rule":"archived-uses","reason":"needs a GitHub token"},{"rule":"impostor-commit","reason":"needs a GitHub token"},{"rule":"known-vulnerable-actions","reason":"needs a GitHub token"},{"rule":"ref-confusion","reason":"needs a GitHub token"},{"rule":"ref-version-mismatch","reason":"needs a GitHub token"},{"rule":"unpinnable-action","reason":"needs a GitHub token"},{"rule":"vulnerable-dependency","reason":"needs a GitHub token"}],"jobs":[{"workflow":".github/workflows/ci.yml","job":"test","name":"test","conclusion":"success","reason":"","line":4,"definition":"050f08ebc39a7b48cdba0319","inputs":"8cb6f52173e9bf283c7f9804","steps":[{"name":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","line":8,"conclusion":"success","seconds":0.072},{"name":"Run test -z \"$(gofmt -l .)\"","line":9,"conclusion":"success","seconds":0.13}],"seconds":0.203}],"events":[{"time":"2026-12-25T12:00:57.932764798Z","stage":"attack","message":"test: success"},{"time":"2026-12-25T12:00:58.533033344Z","stage":"attack","message":"[2/2] timing, job test: step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs: held"}]}', 3, 'app', 'passed', 'flaw-3', 3, true, 2.757, 3.586026, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (17, '20261225-120058-30793064', 1001, 'attack', '20acd0df0e8952e7b7859b417b7ad25a7d25b926', 'dd9fda00f2e213fee4dca58b', 98, 2, NULL, '2026-12-25 12:00:58.792484+00', '{"schema":1,"run_id":"20261225-120058-30793064","kind":"attack","repository":"team0/service0","commit":"20acd0df0e8952e7b7859b417b7ad25a7d25b926","started":"2026-12-25T12:00:58.792484449Z","finished":"2026-12-25T12:00:59.712758096Z","score":{"value":98,"grade":"A","static_only":false,"parts":{"survival":38,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"},{"rule":"unpinned-uses","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":11,"column":15,"job":"test","step":"Run actions/cache@main","message":"`actions/cache@main` is not pinned to a commit.","source":"      - uses: actions/cache@main","advice":"Pin it to a full commit hash, with the version in a comment.","content_hash":"0d96c6bd92dbea50d350166e","fingerprint":"df61399f78eb0c762b45f983"}],"experiments":[{"id":"1dccdf8c","kind":"hung-step","agent":"timing","workflow":".github/workflows/ci.yml","job":"test","fault":"step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs","verdict":"held","reason":"the step hung, and its timeout of 5m0s would end it","seconds":0.571}],"plan":{"seed":0,"branch":"flaw-3"},"skipped":[],"not_run":[{"rule":"archived-uses","reason":"needs a GitHub token"},{"rule":"impostor-commit","reason":"needs a GitHub token"},{"rule":"known-vulnerable-actions","reason":"needs a GitHub token"},{"rule":"ref-confusion","reason":"needs a GitHub token"},{"rule":"ref-version-mismatch","reason":"needs a GitHub token"},{"rule":"unpinnable-action","reason":"needs a GitHub token"},{"rule":"vulnerable-dependency","reason":"needs a GitHub token"}],"jobs":[{"workflow":".github/workflows/ci.yml","job":"test","name":"test","conclusion":"success","reason":"","line":4,"definition":"789c396646760976e4cd5b25","inputs":"fdbe40bc4637a95fb4a005f1","steps":[{"name":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","line":8,"conclusion":"success","seconds":0.075},{"name":"Run test -z \"$(gofmt -l .)\"","line":9,"conclusion":"success","seconds":0.108},{"name":"Run actions/cache@main","line":11,"conclusion":"skipped"}],"seconds":0.184}],"events":[{"time":"2026-12-25T12:00:59.140359606Z","stage":"attack","message":"test: success"},{"time":"2026-12-25T12:00:59.712448101Z","stage":"attack","message":"[3/3] timing, job test: step \"Run test -z \\\"$(gofmt -l .)\\\"\" hangs: held"}]}', 3, 'app', 'passed', 'flaw-3', 3, false, 0.92, 4.754766, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (18, '20261225-120100-6d8e0681', 1001, 'audit', '3970846b2b6d0b8d3cdcc7146ca81a45f64ca149', NULL, 99, 1, NULL, '2026-12-25 12:01:00.046536+00', '{"schema":1,"run_id":"20261225-120100-6d8e0681","kind":"audit","repository":"team0/service0","commit":"3970846b2b6d0b8d3cdcc7146ca81a45f64ca149","started":"2026-12-25T12:01:00.046536597Z","finished":"2026-12-25T12:01:00.052879687Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 11, 'app', 'passed', 'last', 10, true, 0.006, 0.170118, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (19, '20261225-120100-806b3c58', 1001, 'audit', '72760952e89f30e3d98ee05978c1152ecb1f174f', NULL, 99, 1, NULL, '2026-12-25 12:01:00.053305+00', '{"schema":1,"run_id":"20261225-120100-806b3c58","kind":"audit","repository":"team0/service0","commit":"72760952e89f30e3d98ee05978c1152ecb1f174f","started":"2026-12-25T12:01:00.053305596Z","finished":"2026-12-25T12:01:00.059143247Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"files":[".github/workflows/ci.yml"],"findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}],"experiments":[],"skipped":[],"not_run":[{"rule":"archived-uses","reason":"the App is running offline"},{"rule":"impostor-commit","reason":"the App is running offline"},{"rule":"known-vulnerable-actions","reason":"the App is running offline"},{"rule":"ref-confusion","reason":"the App is running offline"},{"rule":"ref-version-mismatch","reason":"the App is running offline"},{"rule":"unpinnable-action","reason":"the App is running offline"},{"rule":"vulnerable-dependency","reason":"the App is running offline"}]}', 11, 'app', 'passed', 'last', 10, false, 0.005, 0.170118, 0, 0, NULL, true);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (20, '20261225-120101-cfe8671f', 1001, 'repair', '72760952e89f30e3d98ee05978c1152ecb1f174f', 'a71a42576504e13a15b397a7', NULL, 0, 'verified', '2026-12-25 12:01:01.610744+00', '{"schema":1,"run_id":"20261225-120101-cfe8671f","kind":"repair","repository":"team0/service0","commit":"72760952e89f30e3d98ee05978c1152ecb1f174f","started":"2026-12-25T12:01:01.610744772Z","finished":"2026-12-25T12:01:02.830313074Z","findings":[],"experiments":[],"skipped":[],"repair":{"outcome":"verified","category":"format","reason":"gofmt turned test from red to green","workflow":".github/workflows/ci.yml","job":"test","patch":"diff --git a/last.go b/last.go\nindex c85f5dc..a31da58 100644\n--- a/last.go\n+++ b/last.go\n@@ -1 +1 @@\n-package  last\n+package last\n","source":"fixer","fixer":"gofmt","model_calls":0,"candidates":1,"suspects":[],"triage":{"category":"unknown","failed_step":"test -z \"$(gofmt -l .)\"","tests":[],"excerpt":[{"line":1,"text":"##[group]Run test -z \"$(gofmt -l .)\""},{"line":5,"text":"##[error]Process completed with exit code 1."}],"fingerprint":"68d91965af663292ebb85156"},"red":{"summary":"Without the patch, test failed in the sandbox at step \"Run test -z \\\"$(gofmt -l .)\\\"\".","output":"##[group]Run test -z \"$(gofmt -l .)\"\n##[error]Process completed with exit code 1.\n"},"green":{"summary":"With the patch, all of test passed 2 times, each in a fresh sandbox with no network.","output":"success  Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\nsuccess  Run test -z \"$(gofmt -l .)\"\n"}},"events":[{"time":"2026-12-25T12:01:01.614471194Z","stage":"repair","message":"reproducing the failure"},{"time":"2026-12-25T12:01:02.020004927Z","stage":"repair","message":"test: failure"},{"time":"2026-12-25T12:01:02.164276374Z","stage":"repair","message":"running gofmt"},{"time":"2026-12-25T12:01:02.332247418Z","stage":"repair","message":"verifying the patch from gofmt in fresh sandboxes with no network"},{"time":"2026-12-25T12:01:02.66923806Z","stage":"repair","message":"test: success"},{"time":"2026-12-25T12:01:02.793047388Z","stage":"repair","message":"test: success"}]}', 12, 'app', 'passed', 'last', 10, false, 1.219, 2.923829, 0, 0, NULL, true);


INSERT INTO public.scores VALUES (1001, 10, '20261225-120056-3d36c9ee', '3970846b2b6d0b8d3cdcc7146ca81a45f64ca149', '2026-12-25 12:00:56.661484+00', 99, 'static');


INSERT INTO public.standings VALUES (1001, 10, '{"commit":"3970846b2b6d0b8d3cdcc7146ca81a45f64ca149","time":"2026-12-25T12:00:56.661484374Z","score":{"value":99,"grade":"A","static_only":true,"parts":{"survival":39,"containment":25,"recovery":20,"coverage":15}},"audit_run_id":"20261225-120056-3d36c9ee","findings":[{"rule":"artipacked","agent":"supply-chain","severity":"low","evidence":"static","file":".github/workflows/ci.yml","line":8,"column":15,"job":"test","step":"Run actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","message":"`persist-credentials` is not set, so the token stays on disk.","source":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683","advice":"Set `persist-credentials: false`, or `true` where a later step needs git to sign in.","fix":{"line":8,"end_line":8,"text":"      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683\n        with:\n          persist-credentials: false"},"content_hash":"7cfc5592ba958254166bdeff","fingerprint":"a45bafba08272520d60f2990"}]}');


INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (1, '8a58b7e9-ad39-466c-b8de-e121d5def2a7', 1001, 'MCLD6WGZXJLZ7C6PBJNOAJI5I5', 'pull_request', 'pull/1', '9266f71e818c99e8808ed1998fa97324b7f69a46', '{"pull": 1, "author": "maintainer", "branch": "notes-0", "base_branch": "main"}', NULL, true, false, NULL, NULL, NULL, '2026-12-25 12:00:54.720695+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (6, '584e30e6-255c-43bb-a4cf-f9f5d2943801', 1001, 'TVLTQJ2RFQEQC42SU62QGXLXTK', 'pull_request', 'pull/6', '03e002831e8d672589b21270cb02aa1bb7a24cf2', '{"pull": 6, "author": "maintainer", "branch": "format-7", "base_branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:55.487087+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (4, 'ea8c8dfa-9f95-41fd-9169-f24984d13cd0', 1001, '3PLX3IUP7KVYX7MB6W6X3PZQWH', 'pull_request', 'pull/4', '15a8a407c5ce2c8b57489a32c5319e14bd6516b9', '{"pull": 4, "author": "maintainer", "branch": "notes-4", "base_branch": "main"}', NULL, true, false, NULL, NULL, NULL, '2026-12-25 12:00:55.082563+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (8, '998742ca-0d4d-404d-a02e-a23a13b06092', 1001, 'AVFFDIF5X4J4RT5YKSJUE7NGY7', 'pull_request', 'pull/7', '1ec9da63091dd02931d3ab131df393016ba9743a', '{"pull": 7, "author": "maintainer", "branch": "notes-8", "base_branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:55.802859+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (11, 'd47721d6-6474-4e86-bc16-5c4c9a7d9bb8', 1001, 'BTPCBBCBGMEWQ7IXQTRZEMZWZ6', 'pull_request', 'pull/10', '72760952e89f30e3d98ee05978c1152ecb1f174f', '{"pull": 10, "author": "maintainer", "branch": "last", "base_branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:59.904278+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (5, 'aab35b2a-0a24-4e82-873e-d90136961d7a', 1001, 'AJA3WAWXTRNFN6ZH6JTCYQ6LLH', 'pull_request', 'pull/5', '287b308713facb03479f88664765634aa24363ef', '{"pull": 5, "author": "maintainer", "branch": "notes-6", "base_branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:55.31855+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (2, '49b86aef-8c87-4690-8746-3cb6dfec3c28', 1001, 'OJS7VXY7JXJACPEZ4MFCEIVGF7', 'pull_request', 'pull/2', 'ff9a12cc2c4e63878fb1d23d25b18abbd8274fd4', '{"pull": 2, "author": "maintainer", "branch": "notes-2", "base_branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:54.882579+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (7, 'ec5d1ab9-bc35-42fb-8632-d0403b957aba', 1001, 'FA72JFPITCOPHN65JDPBNJSNTP', 'workflow_run', 'pull/6', '03e002831e8d672589b21270cb02aa1bb7a24cf2', '{"pull": 6, "author": "maintainer", "branch": "format-7", "failure": {"event": "pull_request", "run_id": 1007, "attempt": 1, "workflow": ".github/workflows/ci.yml", "head_owner": "team0", "head_repo_id": 1001}, "base_branch": "main"}', '4cc299d9457bb43388c65a43', false, true, NULL, NULL, NULL, '2026-12-25 12:00:55.542051+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (12, 'e3be1fdf-d978-4e50-8b7d-64fd60743acd', 1001, 'WPQYL2WE7RATEIDKQWAE3RRRVD', 'workflow_run', 'pull/10', '72760952e89f30e3d98ee05978c1152ecb1f174f', '{"pull": 10, "author": "maintainer", "branch": "last", "failure": {"event": "pull_request", "run_id": 1028, "attempt": 1, "workflow": ".github/workflows/ci.yml", "head_owner": "team0", "head_repo_id": 1001}, "base_branch": "main"}', '291d82c2cff09a9f8a58b5c5', false, true, NULL, NULL, NULL, '2026-12-25 12:00:59.915291+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (3, '62795ba7-1885-4e61-b005-a28ae88aa2b0', 1001, '4AOXWGGCCZZMLLXTTVG2VMSLJ7', 'pull_request', 'pull/3', '20acd0df0e8952e7b7859b417b7ad25a7d25b926', '{"pull": 3, "author": "maintainer", "branch": "flaw-3", "base_branch": "main"}', NULL, false, true, NULL, NULL, '2026-12-25 12:00:55.443683+00', '2026-12-25 12:00:54.976236+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (10, '3ca85548-7bc5-40ad-8114-4877e19e9458', 1001, 'SUW7NDWOWL4JBFJBGD2LM4SZ7Z', 'push', 'branch/main', '3970846b2b6d0b8d3cdcc7146ca81a45f64ca149', '{"before": "29a4bd4ff9342d0f1a6979cdf63a40502d55352f", "branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:56.285966+00');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES (9, 'acfd732f-3344-43ed-bfb1-f398627dadb9', 1001, 'R2RPZLF7CZABPT6NEG2Q5APRD4', 'pull_request', 'pull/8', 'adc2c3472e524957f6351d24dfd7fd57602eb1b0', '{"pull": 8, "author": "maintainer", "branch": "notes-10", "base_branch": "main"}', NULL, false, true, NULL, NULL, NULL, '2026-12-25 12:00:56.080009+00');


SELECT pg_catalog.setval('public.api_tokens_id_seq', 1, false);


SELECT pg_catalog.setval('public.audit_log_seq_seq', 1, false);


SELECT pg_catalog.setval('public.events_seq_seq', 16, true);


SELECT pg_catalog.setval('public.history_seq_seq', 2, true);


SELECT pg_catalog.setval('public.river_job_id_seq', 57, true);


SELECT pg_catalog.setval('public.river_notification_id_seq', 1, false);


SELECT pg_catalog.setval('public.runs_seq_seq', 20, true);


SELECT pg_catalog.setval('public.tasks_id_seq', 12, true);


ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT api_tokens_hash_key UNIQUE (hash);


ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT api_tokens_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (seq);


ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_pkey PRIMARY KEY (task_id, kind);


ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (guid);


ALTER TABLE ONLY public.efforts
    ADD CONSTRAINT efforts_pkey PRIMARY KEY (repository_id);


ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (task_id, seq);


ALTER TABLE ONLY public.fixes
    ADD CONSTRAINT fixes_pkey PRIMARY KEY (task_id);


ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (process);


ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (run_id);


ALTER TABLE ONLY public.installations
    ADD CONSTRAINT installations_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.open_rules
    ADD CONSTRAINT open_rules_pkey PRIMARY KEY (repository_id, rule);


ALTER TABLE ONLY public.operators
    ADD CONSTRAINT operators_pkey PRIMARY KEY (user_id);


ALTER TABLE ONLY public.pipeproof_migrations
    ADD CONSTRAINT pipeproof_migrations_pkey PRIMARY KEY (name);


ALTER TABLE ONLY public.reconciled
    ADD CONSTRAINT reconciled_pkey PRIMARY KEY (only_row);


ALTER TABLE ONLY public.replies
    ADD CONSTRAINT replies_pkey PRIMARY KEY (repository_id, key);


ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT repositories_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.river_job
    ADD CONSTRAINT river_job_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.river_leader
    ADD CONSTRAINT river_leader_pkey PRIMARY KEY (name);


ALTER TABLE ONLY public.river_migration
    ADD CONSTRAINT river_migration_pkey1 PRIMARY KEY (line, version);


ALTER TABLE ONLY public.river_notification
    ADD CONSTRAINT river_notification_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.river_queue
    ADD CONSTRAINT river_queue_pkey PRIMARY KEY (name);


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_seq_key UNIQUE (seq);


ALTER TABLE ONLY public.scores
    ADD CONSTRAINT scores_pkey PRIMARY KEY (repository_id, task_id);


ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);


ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);


ALTER TABLE ONLY public.setup_links
    ADD CONSTRAINT setup_links_pkey PRIMARY KEY (hash);


ALTER TABLE ONLY public.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY (installation_id, day);


ALTER TABLE ONLY public.standings
    ADD CONSTRAINT standings_pkey PRIMARY KEY (repository_id);


ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_key_key UNIQUE (key);


ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);


ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_repository_id_once_key UNIQUE (repository_id, once);


ALTER TABLE ONLY public.uninstalled
    ADD CONSTRAINT uninstalled_pkey PRIMARY KEY (installation_id);


CREATE INDEX api_tokens_by_repository ON public.api_tokens USING btree (repository_id);


CREATE INDEX audit_log_by_repository ON public.audit_log USING btree (repository_id, seq);


CREATE INDEX deliveries_by_age ON public.deliveries USING btree (received_at);


CREATE INDEX fixes_by_change ON public.fixes USING btree (state, changed_at) INCLUDE (repository_id);


CREATE INDEX fixes_by_repository ON public.fixes USING btree (repository_id, state, task_id);


CREATE INDEX fixes_by_state ON public.fixes USING btree (state, task_id);


CREATE INDEX history_by_lane ON public.history USING btree (repository_id, lane, seq);


CREATE INDEX replies_by_age ON public.replies USING btree (saved_at);


CREATE INDEX repositories_by_age ON public.repositories USING btree (added_at);


CREATE INDEX repositories_by_installation ON public.repositories USING btree (installation_id, attack_due);


CREATE INDEX repositories_by_name ON public.repositories USING btree (lower(owner), lower(name));


CREATE INDEX repositories_worst_first ON public.repositories USING btree (score, id);


CREATE INDEX river_job_args_index ON public.river_job USING gin (args);


CREATE INDEX river_job_kind ON public.river_job USING btree (kind);


CREATE INDEX river_job_metadata_index ON public.river_job USING gin (metadata);


CREATE INDEX river_job_prioritized_fetching_index ON public.river_job USING btree (state, queue, priority, scheduled_at, id);


CREATE INDEX river_job_state_and_finalized_at_index ON public.river_job USING btree (state, finalized_at) WHERE (finalized_at IS NOT NULL);


CREATE UNIQUE INDEX river_job_unique_idx ON public.river_job USING btree (unique_key) WHERE ((unique_key IS NOT NULL) AND (unique_states IS NOT NULL) AND public.river_job_state_in_bitmask(unique_states, state));


CREATE INDEX river_notification_created_at_idx ON public.river_notification USING btree (created_at);


CREATE INDEX river_notification_topic_id_idx ON public.river_notification USING btree (topic, id);


CREATE INDEX runs_by_age ON public.runs USING btree (started_at);


CREATE INDEX runs_by_commit ON public.runs USING btree (repository_id, commit_sha);


CREATE INDEX runs_by_kind ON public.runs USING btree (kind, status, seq);


CREATE INDEX runs_by_repository ON public.runs USING btree (repository_id, seq);


CREATE INDEX runs_by_source ON public.runs USING btree (seq) WHERE (source <> 'app'::text);


CREATE INDEX runs_by_status ON public.runs USING btree (status, seq);


CREATE INDEX runs_by_task ON public.runs USING btree (task_id);


CREATE INDEX runs_recent ON public.runs USING btree (started_at) WHERE recent;


CREATE INDEX runs_with_digest ON public.runs USING btree (kind, seq) WHERE (digest IS NOT NULL);


CREATE INDEX tasks_attacked ON public.tasks USING btree (repository_id, attacked_at) WHERE (attacked_at IS NOT NULL);


CREATE INDEX tasks_by_age ON public.tasks USING btree (created_at);


CREATE INDEX tasks_by_commit ON public.tasks USING btree (repository_id, commit_sha);


CREATE INDEX tasks_pending ON public.tasks USING btree (repository_id, lane) WHERE (pending_since IS NOT NULL);


CREATE TRIGGER count_effort AFTER INSERT OR UPDATE OF recent ON public.runs FOR EACH ROW WHEN (((new.source = 'app'::text) AND ((new.outcome IS NOT NULL) OR (new.tokens > 0)))) EXECUTE FUNCTION public.count_effort();


ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT api_tokens_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.tasks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.efforts
    ADD CONSTRAINT efforts_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.tasks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.fixes
    ADD CONSTRAINT fixes_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.fixes
    ADD CONSTRAINT fixes_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.tasks(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.open_rules
    ADD CONSTRAINT open_rules_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.replies
    ADD CONSTRAINT replies_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT repositories_installation_id_fkey FOREIGN KEY (installation_id) REFERENCES public.installations(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.tasks(id) ON DELETE SET NULL;


ALTER TABLE ONLY public.scores
    ADD CONSTRAINT scores_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.spending
    ADD CONSTRAINT spending_installation_id_fkey FOREIGN KEY (installation_id) REFERENCES public.installations(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.standings
    ADD CONSTRAINT standings_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_repository_id_fkey FOREIGN KEY (repository_id) REFERENCES public.repositories(id) ON DELETE CASCADE;


