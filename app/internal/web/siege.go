package web

import (
	"time"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The leaderboard pools this many of the newest sieges.
const rankedSieges = 100

type siegeScreen struct {
	Working []dashboard.Work       `json:"working"`
	Runs    []dashboard.RunSummary `json:"runs"`
	// Anyone with an API token can claim any result, so those are ranked apart.
	Leaderboard []record.Standing `json:"leaderboard"`
	Published   []record.Standing `json:"published_leaderboard"`
	// Events are the newest of the oldest siege under way.
	Events []record.Event `json:"events,omitempty"`
}

func (siegeScreen) Title() string { return "Siege" }

func (s siegeScreen) refreshEvery() time.Duration {
	if len(s.Working) > 0 {
		return liveRefresh
	}
	return calmRefresh
}

// BySuite splits a leaderboard, since ranks count within a suite.
func (siegeScreen) BySuite(board []record.Standing) (suites [][]record.Standing) {
	for i, standing := range board {
		if i == 0 || standing.Suite != board[i-1].Suite {
			suites = append(suites, nil)
		}
		suites[len(suites)-1] = append(suites[len(suites)-1], standing)
	}
	return suites
}

func (s *server) siege(c *call) (screen siegeScreen, err error) {
	scope := c.viewer.scope
	for source, board := range map[string]*[]record.Standing{store.FromApp: &screen.Leaderboard, store.FromCommandLine: &screen.Published} {
		sieges, err := s.Dashboard.Digests(c.ctx, scope, record.KindSiege, source, rankedSieges)
		if err != nil {
			return screen, err
		}
		*board = record.Leaderboard(sieges)
	}
	if screen.Runs, err = s.Dashboard.Runs(c.ctx, scope, dashboard.RunFilter{Kind: record.KindSiege, Limit: shortList}); err != nil {
		return screen, err
	}
	screen.Working, err = s.Dashboard.Working(c.ctx, scope, record.KindSiege, shortList)
	if err != nil || len(screen.Working) == 0 {
		return screen, err
	}
	events, err := s.Dashboard.Events(c.ctx, screen.Working[0].ID, 0, runsPerPage)
	for _, event := range events {
		screen.Events = append(screen.Events, event.Event)
	}
	return screen, err
}
