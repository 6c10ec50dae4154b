package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

// The sizes of a job's box and of the gaps around it, in pixels.
const (
	nodeWidth, nodeHeight = 220, 76
	columnGap, rowGap     = 56, 16
	maxNodeLabel          = 24
	maxNodeDots           = 12
	dotPitch              = 15
	maxGraphJobs          = 100
)

// jobGraph is one workflow's jobs, each to the right of those that it needs.
type jobGraph struct {
	Workflow      string
	Width, Height int
	Nodes         []jobNode
	// Edges are SVG paths.
	Edges []string
}

type jobNode struct {
	record.Job
	// Index is the job's place in the run.
	Index, X, Y int
	Label       string
	Dots        []experimentDot
	More        int
}

type experimentDot struct {
	record.Experiment
	X int
}

func jobGraphs(run *record.Run) (graphs []jobGraph) {
	for i, job := range run.Jobs[:min(len(run.Jobs), maxGraphJobs)] {
		at := slices.IndexFunc(graphs, func(g jobGraph) bool { return g.Workflow == job.Workflow })
		if at < 0 {
			at, graphs = len(graphs), append(graphs, jobGraph{Workflow: job.Workflow})
		}
		graphs[at].Nodes = append(graphs[at].Nodes, newJobNode(i, job, run.Experiments))
	}
	for i := range graphs {
		graphs[i].layOut()
	}
	return graphs
}

func newJobNode(index int, job record.Job, experiments []record.Experiment) jobNode {
	node := jobNode{Job: job, Index: index, Label: visible(cmp.Or(job.Name, job.ID))}
	if label := []rune(node.Label); len(label) > maxNodeLabel {
		node.Label = string(label[:maxNodeLabel-1]) + "…"
	}
	for _, e := range experiments {
		switch {
		case e.Workflow != job.Workflow || e.Job != job.ID || e.Fault == record.ControlFault:
		case len(node.Dots) == maxNodeDots:
			node.More++
		default:
			node.Dots = append(node.Dots, experimentDot{e, 20 + dotPitch*len(node.Dots)})
		}
	}
	return node
}

func (g *jobGraph) layOut() {
	var needs [][2]int
	for to, node := range g.Nodes {
		for from, needed := range g.Nodes {
			if from != to && slices.Contains(node.Needs, needed.ID) {
				needs = append(needs, [2]int{from, to})
			}
		}
	}
	// The rounds and the depth are bounded, since a published record may hold a cycle.
	depth := make([]int, len(g.Nodes))
	for range g.Nodes {
		for _, need := range needs {
			depth[need[1]] = min(max(depth[need[1]], depth[need[0]]+1), len(g.Nodes)-1)
		}
	}
	rows := map[int]int{}
	for i := range g.Nodes {
		node := &g.Nodes[i]
		node.X, node.Y = 1+depth[i]*(nodeWidth+columnGap), 1+rows[depth[i]]*(nodeHeight+rowGap)
		rows[depth[i]]++
		g.Width, g.Height = max(g.Width, node.X+nodeWidth+1), max(g.Height, node.Y+nodeHeight+1)
	}
	for _, need := range needs {
		from, to := g.Nodes[need[0]], g.Nodes[need[1]]
		y1, y2, bend := from.Y+nodeHeight/2, to.Y+nodeHeight/2, to.X-columnGap/2
		g.Edges = append(g.Edges, fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %d", from.X+nodeWidth, y1, to.X-columnGap, bend, y1, bend, y2, to.X, y2))
	}
}
