package pipeline

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxLegs is the most jobs that GitLab makes of one `parallel`.
const maxLegs = 200

func derived(at Pos, kind Kind, text string) *Node {
	return &Node{Pos: at, Kind: kind, Style: Derived, Value: text}
}

func listOf(n *Node) *Node {
	if n == nil {
		return nil
	}
	return &Node{Pos: n.Pos, Kind: List, Style: Derived, items: flatten(n)}
}

func gitLabContainer(n *Node) *Container {
	if n == nil {
		return nil
	}
	return &Container{Node: n, Image: cmp.Or(n.Get("name"), n), Env: variables(n.Get("variables"))}
}

// variables reduces each variable to its value.
func variables(n *Node) *Node {
	if !n.Is(Map) {
		return nil
	}
	env := &Node{Pos: n.Pos, Kind: Map, Style: Derived}
	for _, pair := range n.pairs {
		if pair.Value.Is(Map) {
			pair.Value = cmp.Or(pair.Value.Get("value"), derived(pair.Value.Pos, String, ""))
		}
		env.pairs = append(env.pairs, pair)
	}
	return env
}

// minutes reads a duration such as "1h 30m" or "3 hours". A bare number is seconds.
func minutes(n *Node) *Node {
	total, rest := 0.0, strings.ToLower(n.Text())
	isNumber := func(r rune) bool { return unicode.IsDigit(r) || r == '.' }
	for {
		rest = strings.TrimLeftFunc(rest, func(r rune) bool { return !unicode.IsDigit(r) })
		unit := strings.TrimLeftFunc(rest, isNumber)
		amount, err := strconv.ParseFloat(rest[:len(rest)-len(unit)], 64)
		if err != nil {
			break
		}
		rest = strings.TrimSpace(unit)
		switch {
		case strings.HasPrefix(rest, "d"):
			total += amount * 24 * 60
		case strings.HasPrefix(rest, "h"):
			total += amount * 60
		case strings.HasPrefix(rest, "m"):
			total += amount
		default:
			total += amount / 60
		}
	}
	if total == 0 {
		return nil
	}
	return derived(n.Pos, Number, strconv.FormatFloat(math.Ceil(total), 'f', 0, 64))
}

// parallelMatrix turns `parallel` into a matrix that lists its legs under `include`.
func parallelMatrix(n *Node) *Node {
	var legs [][]Pair
	count, _ := strconv.Atoi(n.Text())
	for i := range min(count, maxLegs) {
		legs = append(legs, []Pair{
			{derived(n.Pos, String, "CI_NODE_INDEX"), derived(n.Pos, Number, strconv.Itoa(i+1))},
			{derived(n.Pos, String, "CI_NODE_TOTAL"), n},
		})
	}
	for _, axes := range flatten(n.Get("matrix")) {
		if len(legs) < maxLegs {
			legs = append(legs, combinations(axes.pairs)...)
		}
	}
	if legs == nil {
		return nil
	}
	include := derived(n.Pos, List, "")
	for _, leg := range legs {
		include.items = append(include.items, &Node{Pos: n.Pos, Kind: Map, Style: Derived, pairs: leg})
	}
	return &Node{Pos: n.Pos, Kind: Map, Style: Derived, pairs: []Pair{{derived(n.Pos, String, "include"), include}}}
}

func combinations(axes []Pair) [][]Pair {
	legs := [][]Pair{nil}
	for _, axis := range axes[:min(len(axes), MaxDepth)] {
		var longer [][]Pair
		values := flatten(axis.Value)
		for _, leg := range legs {
			for _, value := range values[:min(len(values), maxLegs-len(longer))] {
				longer = append(longer, append(slices.Clip(leg), Pair{axis.Key, value}))
			}
		}
		legs = longer
	}
	return legs
}
