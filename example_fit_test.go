package rprop_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rprop/rprop"
)

func ExampleFitClasses() {
	x := [][]float64{{0, 0}, {0, 1}, {1, 0}, {1, 1}}
	labels := []int{0, 1, 1, 0}
	model, _, err := rprop.FitClasses(context.Background(), x, labels, rprop.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Classify(x))
	// Output: [0 1 1 0] <nil>
}
