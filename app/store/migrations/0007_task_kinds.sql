-- What a task does. app/task lists the kinds.
ALTER TABLE tasks ADD kind text;

-- The first release stores no kind, and means this one.
CREATE FUNCTION implied_task_kind(event text, subject jsonb) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN subject->'command'->>'task' <> '' THEN 'solve'
        WHEN event IN ('workflow_run', 'issue_comment') THEN 'repair'
        WHEN event IN ('harden', 'siege') THEN event
        ELSE 'audit'
    END
$$;

UPDATE tasks SET kind = implied_task_kind(event, subject);
ALTER TABLE tasks ALTER kind SET NOT NULL;

-- Servers of the first release go on adding tasks while they are replaced one by one.
CREATE FUNCTION fill_task_kind() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.kind := implied_task_kind(NEW.event, NEW.subject);
    RETURN NEW;
END $$;
CREATE TRIGGER fill_task_kind BEFORE INSERT ON tasks FOR EACH ROW WHEN (NEW.kind IS NULL) EXECUTE FUNCTION fill_task_kind();
