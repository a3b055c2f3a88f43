package spirals

import (
	"fmt"
	"strings"
)

// reach is how far a picture extends from the centre.
const reach = outerRadius + 0.4

// Classifier gives each point's spiral, 0 or 1.
type Classifier func(points [][]float32) ([]int, error)

// pixel is a region's class, or 2 more than the class of a point that lies there.
type pixel int

// raster classifies the centre of every pixel, and marks the points over that.
func raster(classify Classifier, width, height int) ([]pixel, error) {
	var centres [][]float32
	for row := range height {
		for column := range width {
			x, y := float32(2*column+1)/float32(width)-1, 1-float32(2*row+1)/float32(height)
			centres = append(centres, []float32{x * reach, y * reach})
		}
	}
	classes, err := classify(centres)
	if err != nil {
		return nil, err
	}
	pixels := make([]pixel, len(classes))
	for i, class := range classes {
		pixels[i] = pixel(class)
	}
	points, labels := Points()
	for i, p := range points {
		column, row := int((1+p[0]/reach)/2*float32(width)), int((1-p[1]/reach)/2*float32(height))
		pixels[row*width+column] = pixel(2 + labels[i])
	}
	return pixels, nil
}

// Plain draws the regions and the points in ASCII, on that many lines of twice
// as many columns, with a key below.
func Plain(classify Classifier, lines int) (string, error) {
	width := 2 * lines
	pixels, err := raster(classify, width, lines)
	if err != nil {
		return "", err
	}
	var picture strings.Builder
	for i, p := range pixels {
		picture.WriteByte(" :o#"[p])
		if i%width == width-1 {
			picture.WriteByte('\n')
		}
	}
	return picture.String() + "Points: o and #. The network takes blank for o, and : for #.\n", nil
}

// Colour is [Plain] in a terminal's colours, with two pixels to a character.
func Colour(classify Classifier, lines int) (string, error) {
	// Blue and orange stay apart under the common kinds of colour blindness.
	palette := [...]int{24, 130, 123, 229}
	width := 2 * lines
	pixels, err := raster(classify, width, width)
	if err != nil {
		return "", err
	}
	var picture strings.Builder
	for line := range lines {
		upper, lower := pixels[2*line*width:], pixels[(2*line+1)*width:]
		for column := range width {
			fmt.Fprintf(&picture, "\x1b[38;5;%d;48;5;%dm▀", palette[upper[column]], palette[lower[column]])
		}
		picture.WriteString("\x1b[0m\n")
	}
	return picture.String() + "Bright: the points. Dark: the network's answer everywhere else.\n", nil
}
