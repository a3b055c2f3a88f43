package command

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPackedRowsTrainAndPredictAsTheirSource(t *testing.T) {
	s := newSession(t)
	s.ok("pack @sums.csv --target a -o @rows")
	s.ok("train @sums.csv --target a -o @want" + quick)
	s.ok("train @rows -o @m" + quick)
	assert.Equal(t, s.read("want"), s.read("m"))
	assert.Equal(t, s.json("eval @m @sums.csv").Rows, s.json("eval @m @rows").Rows)

	s.fails("pack @rows -o @rows", "cannot be both")
	s.fails("train @rows --target b -o @m", "leave out --target")
	s.write("cut", s.read("rows")[:999])
	s.fails("train @cut -o @m", "packed table: file is truncated: it has 999 of")
}
