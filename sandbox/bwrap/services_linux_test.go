package bwrap

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const socketTable = `  sl  local_address rem_address   st tx_queue rx_queue
   0: 00000000:1538 00000000:0000 0A 00000000:00000000
   1: 0100007F:9C40 0100007F:1538 01 00000000:00000000
`

func TestOnlyListeningPortsCount(t *testing.T) {
	assert.Equal(t, []int{5432}, listeningPorts(socketTable))
}

func FuzzListeningPorts(f *testing.F) {
	f.Add(socketTable)
	f.Fuzz(func(t *testing.T, table string) {
		for _, port := range listeningPorts(table) {
			assert.Less(t, port, 1<<16)
		}
	})
}
