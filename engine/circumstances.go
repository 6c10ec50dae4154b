package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

// circumstances are what a replay needs of a request, and cannot read from a clone.
type circumstances struct {
	Settings  config.Repo     `json:"settings,omitzero"`
	Trigger   Trigger         `json:"trigger,omitzero"`
	Event     json.RawMessage `json:"event,omitempty"`
	AsOf      time.Time       `json:"as_of,omitzero"`
	Workflow  string          `json:"workflow,omitempty"`
	Job       string          `json:"job,omitempty"`
	Command   string          `json:"command,omitempty"`
	UserTools bool            `json:"user_tools,omitempty"`
	LastGreen string          `json:"last_green,omitempty"`
	GreenJobs []string        `json:"green_jobs,omitzero"`
}

func (req Request) noteCircumstances(run *record.Run) (err error) {
	// Even a harmless secret stays out of a record that may be published.
	req.Settings.Secrets = nil
	run.Plan = cmp.Or(run.Plan, &record.Plan{})
	run.Plan.Circumstances, err = json.Marshal(circumstances{
		req.Settings, req.Trigger, req.Event, req.AsOf, req.Workflow, req.Job, req.Command, req.UserTools, req.LastGreen, req.GreenJobs,
	})
	return err
}

// asRecorded returns the request in the circumstances of its Attack. It keeps its own where the record has none.
func (req Request) asRecorded() (Request, error) {
	if req.Attack.Plan == nil || req.Attack.Plan.Circumstances == nil {
		return req, nil
	}
	var c circumstances
	if err := json.Unmarshal(req.Attack.Plan.Circumstances, &c); err != nil {
		return req, fmt.Errorf("the circumstances in run %s cannot be read: %w", req.Attack.ID, err)
	}
	c.Settings.Secrets = req.Settings.Secrets
	req.Settings, req.Trigger, req.Event, req.AsOf = c.Settings, c.Trigger, c.Event, c.AsOf
	req.Workflow, req.Job, req.Command, req.UserTools = c.Workflow, c.Job, c.Command, c.UserTools
	req.LastGreen, req.GreenJobs = c.LastGreen, c.GreenJobs
	return req, nil
}
