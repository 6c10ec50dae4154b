package web

import (
	"strings"

	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/backends"
)

// limit is one number on the settings page. Either whole or fraction points at it.
type limit struct {
	group, name, label string
	whole              *int
	fraction           *float64
	// fallback holds while it is not set. Zero means that nothing does.
	least, most, fallback float64
}

// limitsOf lets a sandbox's caps only go down from the machine's own.
func (s *server) limitsOf(t *vault.Tuning) []limit {
	repair, machine := config.Repair{}.WithDefaults(), backends.Limits(s.Settings.Host.Limits).OrDefault()
	sandbox := func(name, label string, value *int, least, most float64) limit {
		return limit{"Sandbox", name, label, value, nil, min(least, most), most, most}
	}
	return []limit{
		{"Flaky tests", "flake_confidence", "Confidence", nil, &t.Repair.FlakeConfidence, 0.5, 0.999, repair.FlakeConfidence},
		{"Flaky tests", "flake_rate", "Rarest flake", nil, &t.Repair.FlakeRate, 0.001, 1, repair.FlakeRate},
		{"Flaky tests", "max_reruns", "Most reruns", &t.Repair.MaxReruns, nil, 5, 1000, float64(repair.MaxReruns)},
		sandbox("memory_mib", "Memory, MiB", &t.Limits.MemoryMiB, 64, float64(machine.Memory>>20)),
		{"Sandbox", "cpus", "CPUs", nil, &t.Limits.CPUs, min(0.1, machine.CPUs), machine.CPUs, machine.CPUs},
		sandbox("processes", "Processes", &t.Limits.Processes, 16, float64(machine.Processes)),
		sandbox("disk_mib", "Disk, MiB", &t.Limits.DiskMiB, 64, float64(machine.Disk>>20)),
		sandbox("output_mib", "Output, MiB", &t.Limits.OutputMiB, 1, float64(machine.Output>>20)),
		sandbox("minutes", "Minutes", &t.Limits.Minutes, 1, machine.Time.Minutes()),
		{"Models, for each installation and day", "daily_tokens", "Tokens", &t.Models.Daily.Tokens, nil, 1, 1e12, 0},
		{"Models, for each installation and day", "daily_dollars", "Dollars", nil, &t.Models.Daily.Dollars, 0.01, 1e6, 0},
	}
}

func (l limit) value() float64 {
	if l.whole != nil {
		return float64(*l.whole)
	}
	return *l.fraction
}

type limitView struct {
	Group string `json:"-"`
	Label string `json:"-"`
	Name  string `json:"name"`
	// Value is 0 while Default holds.
	Value   float64 `json:"value"`
	Default float64 `json:"default"`
}

// Text writes a number for a form, where 0 is empty.
func (limitView) Text(value float64) string {
	if value == 0 {
		return ""
	}
	return plainNumber(value)
}

func (s *server) limitViews(tuning vault.Tuning) (views []limitView) {
	for _, l := range s.limitsOf(&tuning) {
		views = append(views, limitView{l.group, l.label, l.name, l.value(), l.fallback})
	}
	return views
}

// LimitGroups splits the limits where their group changes.
func (s settingsScreen) LimitGroups() (groups [][]limitView) {
	for i, view := range s.Limits {
		if i == 0 || view.Group != s.Limits[i-1].Group {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], view)
	}
	return groups
}

func setLimits(c *call, tuning *vault.Tuning) (dashboard.AuditEntry, error) {
	var changes []string
	for _, l := range c.server.limitsOf(tuning) {
		value, err := c.number(l.name, l.label, l.least, l.most)
		if err != nil {
			return dashboard.AuditEntry{}, err
		}
		if value != l.value() {
			changes = append(changes, l.name+" "+plainNumber(value))
		}
		if l.whole == nil {
			*l.fraction = value
			continue
		}
		*l.whole = int(value)
		if float64(*l.whole) != value {
			return dashboard.AuditEntry{}, badInput("%s must be a whole number.", l.label)
		}
	}
	return dashboard.AuditEntry{Action: "changed the limits", Detail: strings.Join(changes, ", ")}, nil
}
