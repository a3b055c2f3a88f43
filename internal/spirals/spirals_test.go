package spirals

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPoints(t *testing.T) {
	points, labels := Points()
	require.Len(t, points, 194)
	assert.Equal(t, [][]float32{{0, 6.5}, {0, -6.5}, {6, 0}, {0, 0.5}}, [][]float32{points[0], points[1], points[16], points[192]})
	assert.Equal(t, []int{0, 1, 0, 1}, labels[:4])
}

func upperRight(points [][]float32) ([]int, error) {
	classes := make([]int, len(points))
	for i, p := range points {
		if p[0] > 0 && p[1] > 0 {
			classes[i] = 1
		}
	}
	return classes, nil
}

func TestPicturesAreTheRightWayUp(t *testing.T) {
	plain, err := Plain(upperRight, 20)
	require.NoError(t, err)
	lines := strings.Split(plain, "\n")
	assert.Regexp(t, `^ [ o]{19}[:o]{20}$`, lines[0])
	assert.Regexp(t, `^[ #]{40}$`, lines[19])

	colour, err := Colour(upperRight, 20)
	require.NoError(t, err)
	lines = strings.Split(colour, "\n")
	assert.Equal(t, 800, strings.Count(colour, "▀"))
	assert.True(t, strings.HasPrefix(lines[0], "\x1b[38;5;24;48;5;24m▀"))
	assert.True(t, strings.HasSuffix(lines[0], "\x1b[38;5;130;48;5;130m▀\x1b[0m"))
}
