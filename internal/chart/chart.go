// Package chart draws learning curves.
package chart

import (
	"fmt"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/display"
)

// Format is a kind of picture file.
type Format string

// The formats.
const (
	SVG Format = ".svg"
	PNG Format = ".png"
)

// FormatOf returns the format that a file's extension names.
func FormatOf(path string) (Format, error) {
	format := Format(strings.ToLower(filepath.Ext(path)))
	if format != SVG && format != PNG {
		return "", fmt.Errorf("the plot %s must end in .svg or .png", path)
	}
	return format, nil
}

// Curve is the losses of one run, epoch by epoch.
type Curve struct {
	Title     string // any text
	History   []rprop.Epoch
	Validated bool // the validation loss is of rows that were not trained on
	Best      int  // the epoch whose weights were kept
}

var (
	blue   = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	orange = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
)

// Write draws the curve.
func (c Curve) Write(w io.Writer, format Format) error {
	p, err := c.plot()
	if err != nil {
		return err
	}
	const width, height, margin = 8 * vg.Inch, 4.5 * vg.Inch, vg.Inch / 8
	var canvas vg.CanvasWriterTo = vgsvg.New(width, height)
	if format == PNG {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(144))}
	}
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, margin, -margin, margin, -margin))
	_, err = canvas.WriteTo(w)
	return err
}

func (c Curve) plot() (*plot.Plot, error) {
	p := plot.New()
	const longestTitle = 80
	title := []rune(display.Line(c.Title))
	if len(title) > longestTitle {
		title = append(title[:longestTitle], '…')
	}
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = string(title), "epoch", "loss"
	p.Title.Padding, p.Legend.Padding, p.Legend.Top = 8, 4, true
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe4}, color.Gray{0xe4}
	p.Add(grid)

	training := c.points(func(e rprop.Epoch) float64 { return e.TrainingLoss })
	judged := c.points(func(e rprop.Epoch) float64 { return e.ValidationLoss })
	var err error
	if c.Validated {
		if err = addLine(p, "training", blue, training); err == nil {
			err = addLine(p, "validation", orange, judged)
		}
	} else {
		err = addLine(p, "training", blue, judged)
	}
	if i := slices.IndexFunc(judged, func(xy plotter.XY) bool { return int(xy.X) == c.Best }); i >= 0 {
		kept := &plotter.Scatter{XYs: judged[i : i+1], GlyphStyle: draw.GlyphStyle{Color: color.Black, Radius: 3.5, Shape: draw.RingGlyph{}}}
		p.Add(kept)
		p.Legend.Add(fmt.Sprintf("kept: epoch %d", c.Best), kept)
	}

	p.X.Min, p.X.Max, p.X.Tick.Marker = 0, max(p.X.Max, 1), plot.TickerFunc(wholeTicks)
	switch {
	case p.Y.Min > p.Y.Max: // no points
		p.Y.Min, p.Y.Max = 0, 1
	case p.Y.Min > 0 && p.Y.Max > 30*p.Y.Min:
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: 3}
		p.Y.Max *= math.Pow(p.Y.Max/p.Y.Min, headroom)
	default:
		p.Y.Min, p.Y.Max = 0, p.Y.Max*(1+headroom)
	}
	return p, err
}

// headroom is the share of the height that is kept free for the legend.
const headroom = 0.2

// points leaves out the losses that an overflow has made too large to draw.
func (c Curve) points(loss func(rprop.Epoch) float64) (points plotter.XYs) {
	for _, e := range c.History {
		if y := loss(e); y >= 0 && y < 1e100 {
			points = append(points, plotter.XY{X: float64(e.Number), Y: max(y, 1e-30)})
		}
	}
	return points
}

func addLine(p *plot.Plot, name string, colour color.Color, points plotter.XYs) error {
	line, dots, err := plotter.NewLinePoints(points)
	if err != nil || len(points) == 0 {
		return err
	}
	line.Color, line.Width = colour, 1.5
	p.Add(line)
	p.Legend.Add(name, line)
	if len(points) <= 30 {
		dots.GlyphStyle = draw.GlyphStyle{Color: colour, Radius: 2, Shape: draw.CircleGlyph{}}
		p.Add(dots)
	}
	return nil
}

// wholeTicks marks up to ten multiples of 1, 2 or 5 times a power of ten.
func wholeTicks(_, last float64) (ticks []plot.Tick) {
	step := 1
	for i := 0; float64(10*step) < last; i++ {
		step = step * [...]int{4, 5, 4}[i%3] / 2
	}
	for epoch := 0; epoch <= int(last); epoch += step {
		ticks = append(ticks, plot.Tick{Value: float64(epoch), Label: strconv.Itoa(epoch)})
	}
	return ticks
}
