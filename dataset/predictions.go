package dataset

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/width"
)

// PredictionWriter writes a model's outputs as CSV: a header, then one line for
// each row. A line holds the predicted numbers; or the class and then each
// class's probability; or 1 or 0 for each label and then their probabilities.
type PredictionWriter struct {
	w       *bufio.Writer
	task    Task
	outputs int
	classes []string // as cells
}

// NewPredictionWriter returns a writer that has buffered the header.
// Call Flush after the last rows.
func NewPredictionWriter(w io.Writer, e *Encoding) *PredictionWriter {
	p := &PredictionWriter{w: bufio.NewWriterSize(w, 1<<16), task: e.Task(), outputs: e.Outputs()}
	header, probable := e.TargetNames(), e.Classes()
	if p.task == MultiLabel {
		probable = e.TargetNames()
	} else if p.task == Classification && len(header) > 1 {
		header = []string{"class"}
	}
	for _, name := range probable {
		header = append(header, "p("+name+")")
		p.classes = append(p.classes, textCell(name))
	}
	for i, name := range header {
		header[i] = textCell(name)
	}
	_, _ = p.w.WriteString(strings.Join(header, ",") + "\n") // bufio keeps the error for Write and Flush
	return p
}

// Write adds a line for each row of outputs, which are probabilities unless the
// task is regression.
func (p *PredictionWriter) Write(outputs [][]float64) error {
	for _, row := range outputs {
		if len(row) != p.outputs || len(row) == 0 {
			return fmt.Errorf("a row has %d outputs, and the encoding has %d", len(row), p.outputs)
		}
		line, bitSize := p.w.AvailableBuffer(), 32
		switch p.task {
		case Classification:
			line = append(append(line, p.classes[likeliest(row)]...), ',')
		case MultiLabel:
			for _, probability := range row {
				flag := byte('0')
				if probability >= 0.5 {
					flag = '1'
				}
				line = append(line, flag, ',')
			}
		default:
			bitSize = 64 // a prediction may be 1e9 + 1
		}
		for _, v := range row {
			line = append(appendNumber(line, v, bitSize), ',')
		}
		line[len(line)-1] = '\n'
		if _, err := p.w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// Flush writes what is buffered.
func (p *PredictionWriter) Flush() error { return p.w.Flush() }

func likeliest(probabilities []float64) (best int) {
	for i, p := range probabilities {
		if p > probabilities[best] {
			best = i
		}
	}
	return best
}

// textCell quotes text for CSV, and puts an apostrophe before any that a
// spreadsheet would run as a formula. Numbers and lone signs are not formulas.
func textCell(text string) string {
	start := width.Fold.String(strings.TrimLeftFunc(text, isGap))
	if _, isNumber := plainNumber(text, decimalPoint); !isNumber && text != "+" && text != "-" && strings.IndexAny(start, "=+-@") == 0 {
		text = "'" + text
	}
	// Some spreadsheets split at semicolons or tabs too.
	if strings.ContainsAny(text, ",;\"\t\r\n") || strings.TrimSpace(text) != text {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
