package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// SaveAttack stores an attack's record, and adds it to the history of the task's lane.
func (s *Store) SaveAttack(ctx context.Context, t *task.Task, run *record.Run, reuseKey string) error {
	slim := *run
	slim.Events, slim.Files, slim.NotRun, slim.Threats, slim.Jobs = nil, nil, nil, nil, slices.Clone(run.Jobs)
	for i := range slim.Jobs {
		slim.Jobs[i].Log = ""
	}
	slim.Experiments = slices.Clone(run.Experiments)
	for i := range slim.Experiments {
		slim.Experiments[i].Log = ""
	}
	slim.Findings = slices.DeleteFunc(slices.Clone(run.Findings), func(f record.Finding) bool { return f.Evidence != record.Proved })
	return s.Transact(ctx, func(s *Store, _ pgx.Tx) error {
		if err := s.SaveRun(ctx, t, run, reuseKey); err != nil {
			return err
		}
		return query.Exec(ctx, s.db, `INSERT INTO history (run_id, repository_id, lane, event, record) VALUES ($1, $2, $3, $4, $5)`,
			run.ID, t.Repo.ID, t.Lane(), t.Event, slim)
	})
}

// Evolution needs five tries to retire a kind of fault, and three to promote a variant.
const historyPerLane = 20

// History returns the newest attacks of each lane, oldest first. The attack with the ID
// alsoRun is among them whatever its lane or age.
func (s *Store) History(ctx context.Context, repoID int64, lanes []task.Lane, alsoRun string) ([]*record.Run, error) {
	return query.Rows(ctx, s.db, pgx.RowTo[*record.Run], `
		SELECT record FROM history WHERE repository_id = $1 AND run_id IN (
			SELECT run_id FROM unnest($2::text[]) AS wanted, LATERAL (
				SELECT run_id FROM history WHERE repository_id = $1 AND lane = wanted ORDER BY seq DESC LIMIT $3) AS newest
			UNION SELECT $4::text)
		ORDER BY seq`, repoID, lanes, historyPerLane, alsoRun)
}

// LastAttack returns the newest attack in a lane's history, or nil.
func (s *Store) LastAttack(ctx context.Context, repoID int64, lane task.Lane) (*record.Run, error) {
	runs, err := query.Rows(ctx, s.db, pgx.RowTo[*record.Run],
		`SELECT record FROM history WHERE repository_id = $1 AND lane = $2 ORDER BY seq DESC LIMIT 1`, repoID, lane)
	if len(runs) == 0 {
		return nil, err
	}
	return runs[0], err
}
