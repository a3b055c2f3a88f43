//go:build race

package rprop

import (
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/network"
)

// Predicting with a network while it trains is a race in which assembly makes
// both accesses: the step writes the weights, and a product reads them.
func TestRaceThroughKernelsIsCaught(t *testing.T) {
	const marker = "RPROP_TEST_RACE"
	if os.Getenv(marker) != "" {
		net, data := randomProblem[float32](t, topology(network.Tanh, network.Linear, 8, 16, 4), 10)
		trainer, rows := mustTrainer(t, net, data, Config{}), uniformRows[float32](1, 10, 8, 0, 1)
		var group sync.WaitGroup
		group.Go(func() {
			for range 100 {
				_, _ = net.Predict(rows)
			}
		})
		for range 100 {
			trainer.Step()
		}
		group.Wait()
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1")
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "DATA RACE")
}
