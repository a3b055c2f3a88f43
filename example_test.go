package rprop_test

import (
	"fmt"
	"log"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

func ExampleTrainer() {
	x := [][]float32{{0, 0}, {0, 1}, {1, 0}, {1, 1}}
	data, err := rprop.NewData(x, [][]float32{{0}, {1}, {1}, {0}})
	if err != nil {
		log.Fatal(err)
	}
	net, err := network.New[float32](network.Spec{Inputs: 2, Layers: []network.Layer{
		{Units: 8, Activation: network.Tanh},
		{Units: 1, Activation: network.Sigmoid},
	}})
	if err != nil {
		log.Fatal(err)
	}
	trainer, err := rprop.NewTrainer(net, data, rprop.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer trainer.Close()
	for range 1000 {
		if trainer.Step() < 0.01 {
			break
		}
	}
	out, err := net.Predict(x)
	fmt.Printf("%.0f %v\n", out, err)
	// Output: [[0] [1] [1] [0]] <nil>
}

func ExampleOptimizer() {
	w := []float64{0, 0}
	opt, err := rprop.NewOptimizer[float64](len(w), rprop.Rule{})
	if err != nil {
		log.Fatal(err)
	}
	for range 100 {
		a, b := w[0]-3, w[1]+0.5
		loss, gradient := a*a+1e6*b*b, []float64{2 * a, 2e6 * b}
		if err := opt.Step(w, gradient, loss); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.3f\n", w)
	// Output: [3.000 -0.500]
}
