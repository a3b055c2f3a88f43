//go:build unix || windows

package pass

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/scratch"
)

func TestARankHoldsItsShareAndNoMore(t *testing.T) {
	const rows, ranks, share = 1 << 20, 4, 1 << 18
	p := &Panels[float32]{Rows: rows, Inputs: 14, Targets: 1}
	block, err := scratch.New(t.TempDir(), 4*p.Length(), "a test")
	require.NoError(t, err)
	defer block.Close()
	p.Block, p.Values = block, scratch.Values[float32](block)
	d := Data[float32]{Panels: p, Spans: []Span{{End: rows}}, Ends: []int{rows}}

	d.Hold(0, share, ranks)
	d.Hold(rows-100, rows, ranks)
	assert.False(t, d.use(0, share), "a few more rows evict none")
	d.Hold(share, 3*share, ranks)
	assert.False(t, d.use(share, 3*share))
	assert.True(t, d.use(0, 1), "many more evict the others")
}
