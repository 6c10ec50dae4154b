package attack

import "slices"

// Rules lists the rules that a kind of fault reports as its own.
func Rules() []string {
	ids := []string{wholeFolder.rule, oldTests.rule, brokenLine.rule}
	for _, k := range allKinds() {
		ids = append(ids, k.rule)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
