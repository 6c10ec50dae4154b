-- A fleet with 90 days of history. Each repository has 8 open rules. Of its 100 runs, 15 are repairs
-- and 1 is a siege. 10 of the repairs made a fix, and one fix in 50 is still waiting or open.
INSERT INTO installations VALUES (1, 'acme');
INSERT INTO repositories (id, installation_id, owner, name, private, default_branch, score, summary)
    SELECT n, 1, 'acme', 'repo-' || n, true, 'main', n * 37 % 101, @summary::jsonb FROM generate_series(1, @repos::integer) n;
INSERT INTO standings SELECT id, 0, @standing::json FROM repositories;
INSERT INTO open_rules SELECT id, 'rule-' || (id + 3 * n) % 30, 1 + n % 4, n = 1, 1 + n % 3 FROM repositories, generate_series(1, 8) n;
INSERT INTO tasks (repository_id, kind, delivery, event, lane, commit_sha, subject, pending_since, created_at)
    SELECT 1 + (n - 1) % @repos::integer, 'audit', '', 'push', 'branch/main', md5(n::text), '{"branch": "main"}', NULL,
        now() - interval '90 days' * (1 - n::float / @runs::integer)
    FROM generate_series(1, @runs::integer) n;
INSERT INTO runs (id, repository_id, task_id, kind, commit_sha, score, findings, outcome, status, branch, started_at, waited, tokens, cost, record, digest)
    SELECT 'run-' || id, repository_id, id, run_kind, commit_sha, 70, 12,
        CASE WHEN turn BETWEEN 84 AND 93 THEN 'verified' WHEN run_kind = 'repair' THEN 'exhausted' END,
        CASE WHEN turn % 5 = 0 OR turn > 93 THEN 'failed' ELSE 'passed' END, 'main', created_at, 60,
        CASE WHEN turn >= 84 THEN 4000 ELSE 0 END, CASE WHEN turn >= 84 THEN 0.02 ELSE 0 END,
        CASE run_kind WHEN 'repair' THEN @repair::json WHEN 'siege' THEN @siege::json ELSE @attack::json END,
        CASE WHEN turn = 98 THEN @repair::json WHEN run_kind = 'siege' THEN @siege::json END
    FROM tasks, LATERAL (SELECT ((id - 1) / @repos::integer * 37 + repository_id) % 100 AS turn) t,
        LATERAL (SELECT CASE WHEN turn < 54 THEN 'audit' WHEN turn < 84 THEN 'attack' WHEN turn < 99 THEN 'repair' ELSE 'siege' END AS run_kind) k
    ORDER BY id;
INSERT INTO checks (task_id, kind, published, result) SELECT task_id, kind, true, json_build_object('conclusion', 'success', 'run', id) FROM runs;
INSERT INTO scores SELECT repository_id, task_id, id, commit_sha, started_at, 50 + task_id % 47, 'full' FROM runs WHERE kind = 'attack';
INSERT INTO fixes (task_id, repository_id, run_id, patch, changed_at, state)
    SELECT task_id, repository_id, id, @patch::bytea, started_at,
        CASE abs(hashtext(id)) % 100 WHEN 0 THEN 'waiting' WHEN 1 THEN 'opened' ELSE CASE WHEN task_id % 3 = 0 THEN 'closed' ELSE 'merged' END END
    FROM runs WHERE outcome = 'verified';
