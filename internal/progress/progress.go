// Package progress shows how training is going.
package progress

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/rprop/rprop"
)

// Meter is told of every epoch, and shows some.
type Meter interface {
	Update(rprop.Progress)
	// Close leaves the cursor at the start of an empty line.
	Close()
}

// New returns a bar for a terminal of that many columns, or plain lines if there
// are too few. For anything but a terminal, columns is zero.
func New(w io.Writer, columns int) Meter {
	const usualText, narrowest, widest = 56, 4, 30
	width := min(columns-frame-usualText, widest)
	if width < narrowest {
		return &lines{w: w}
	}
	return &bar{w: w, width: width, columns: columns}
}

// estimator works out the time left from the pace since the first epoch that it
// saw, which leaves out both setting up and the work before a checkpoint.
type estimator struct{ first *rprop.Progress }

func (e *estimator) describe(p rprop.Progress) string {
	if e.first == nil {
		e.first = &p
	}
	text := fmt.Sprintf("epoch %d  loss %#.3g", p.Number, p.TrainingLoss)
	if p.Validated {
		text += fmt.Sprintf("  validation %#.3g", p.ValidationLoss)
	}
	if done := p.Done - e.first.Done; done > 0 {
		const longest = 999 * time.Hour
		left := min(float64(p.Elapsed-e.first.Elapsed)*(1-p.Done)/done, float64(longest))
		if left := time.Duration(left).Round(time.Second); left > 0 {
			text += fmt.Sprintf("  ~%v left", left)
		}
	}
	return text
}

// lines shows epochs 1, 10, 100 and so on, and others at ever longer intervals.
type lines struct {
	estimator
	w         io.Writer
	nextEpoch int
	nextTime  time.Duration
}

func (l *lines) Update(p rprop.Progress) {
	if p.Number < l.nextEpoch && p.Elapsed < l.nextTime {
		return
	}
	for l.nextEpoch <= p.Number {
		l.nextEpoch = max(10*l.nextEpoch, 1)
	}
	l.nextTime = p.Elapsed + min(max(p.Elapsed/2, 5*time.Second), 5*time.Minute)
	fmt.Fprintln(l.w, l.describe(p))
}

func (*lines) Close() {}

type bar struct {
	estimator
	w        io.Writer
	width    int
	columns  int
	drawn    *progressbar.ProgressBar
	nextTime time.Duration
}

const (
	barSteps = 1000
	frame    = 12 // columns for the percentage and the gaps
)

func (b *bar) Update(p rprop.Progress) {
	if p.Elapsed < b.nextTime {
		return
	}
	b.nextTime = p.Elapsed + 100*time.Millisecond
	if b.drawn == nil {
		b.drawn = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(b.w), progressbar.OptionSetWidth(b.width),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	// A full bar would take no more updates.
	_ = b.drawn.Set(min(int(p.Done*barSteps), barSteps-1))
	text := b.describe(p) // cut short, since a line that wraps cannot be redrawn
	b.drawn.Describe(text[:min(len(text), b.columns-frame-b.width)])
}

// Close blanks the whole line, as a terminal echoes Ctrl-C after the bar.
func (b *bar) Close() { fmt.Fprintf(b.w, "\r%*s\r", b.columns-1, "") }
