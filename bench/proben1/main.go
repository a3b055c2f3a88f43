// Proben1 repeats the runs of Prechelt's 1994 report on networks without shortcut
// connections, by his protocol, and prints a Markdown table of both results. It
// reads proben1/*.dt and proben1/published.tsv in the folder that RPROP_DATA names.
package main

import (
	"context"
	"encoding/csv"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/network"
)

// experiment is a line of the published table, with its data.
type experiment struct {
	name, hidden    string
	output          network.Activation
	mean, deviation float64 // of the test error
	spec            network.Spec
	// The parts are for training, validation and testing.
	parts [3]*network.Data[float32]
}

func main() {
	seeds := flag.Int("seeds", 30, "runs on each set")
	flag.Parse()
	log.SetFlags(0)
	if os.Getenv("RPROP_DATA") == "" || *seeds < 1 {
		log.Fatal("set RPROP_DATA to the folder that holds proben1, and give at least one seed")
	}
	experiments, err := load(filepath.Join(os.Getenv("RPROP_DATA"), "proben1"))
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println("| Set | Hidden | Median here | Prechelt's mean ± s.d. | Ratio | Difference in s.d. |\n|---|---|--:|--:|--:|--:|")
	logRatio := 0.0
	for _, e := range experiments {
		results := make([]float64, *seeds)
		for seed := range results {
			if results[seed], err = e.run(uint64(seed)); err != nil {
				log.Fatalf("%s: %v", e.name, err)
			}
		}
		slices.Sort(results)
		median := (results[(*seeds-1)/2] + results[*seeds/2]) / 2
		logRatio += math.Log(median / e.mean)
		fmt.Printf("| %s | %s | %.2f | %.2f ± %.2f | %.2f | %+.1f |\n",
			e.name, e.hidden, median, e.mean, e.deviation, median/e.mean, (median-e.mean)/e.deviation)
	}
	fmt.Printf("| Geometric mean | | | | **%.3f** | |\n", math.Exp(logRatio/float64(len(experiments))))
}

func load(folder string) ([]experiment, error) {
	file, err := os.Open(filepath.Join(folder, "published.tsv"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma = '\t'
	if _, err := reader.Read(); err != nil { // the header
		return nil, err
	}
	lines, err := reader.ReadAll()
	if err != nil {
		return nil, err
	}
	experiments := make([]experiment, len(lines))
	for i, fields := range lines {
		e, output := &experiments[i], ""
		if _, err = fmt.Sscan(strings.Join(fields, " "), &e.name, &e.hidden, &output, &e.mean, &e.deviation); err == nil {
			err = e.output.UnmarshalText([]byte(output))
		}
		if err == nil {
			err = e.load(filepath.Join(folder, e.name+".dt"))
		}
		if err != nil {
			return nil, fmt.Errorf("published.tsv, line %d: %w", i+2, err)
		}
	}
	return experiments, nil
}

func (e *experiment) load(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	set, err := dataset.Read[float32](dataset.Source{Data: file}, dataset.Options{Task: dataset.Regression})
	if err != nil {
		return err
	}
	x, y := set.X, set.Y
	for i, rows := range set.Summary.Parts {
		if e.parts[i], err = rprop.NewData(x[:rows], y[:rows]); err != nil {
			return err
		}
		x, y = x[rows:], y[rows:]
	}
	e.spec = network.Spec{Inputs: len(set.X[0])}
	for size := range strings.SplitSeq(e.hidden, ",") {
		units, err := strconv.Atoi(size)
		if err != nil {
			return err
		}
		e.spec.Layers = append(e.spec.Layers, network.Layer{Units: units, Activation: network.Softsign})
	}
	e.spec.Layers = append(e.spec.Layers, network.Layer{Units: len(set.Y[0]), Activation: e.output})
	return nil
}

// run returns the test error of the weights with the best validation error.
func (e *experiment) run(seed uint64) (testError float64, err error) {
	const strip, mostEpochs = 5, 3000
	net, err := network.New[float32](e.spec)
	if err != nil {
		return 0, err
	}
	config := rprop.Config{
		Rule: rprop.Rule{Variant: rprop.IRpropMinus, MinStep: math.SmallestNonzeroFloat64, MaxStep: 50},
		Loss: network.SquaredError, Workers: 1,
	}
	trainer, err := rprop.NewTrainer(net, e.parts[0], config)
	if err != nil {
		return 0, err
	}
	random, state := rand.New(rand.NewPCG(seed, 0)), trainer.State()
	for i := range state.Weights {
		state.Weights[i], state.Steps[i] = float32(0.02*random.Float64()-0.01), float32(0.005+0.015*random.Float64())
	}
	if err := trainer.SetState(state); err != nil {
		return 0, err
	}

	best := math.Inf(1)
	for trainer.Epochs() < mostEpochs {
		sum, least := 0.0, math.Inf(1)
		for range strip {
			loss := trainer.Step()
			sum, least = sum+loss, min(least, loss)
		}
		validationError, err := percentError(net, e.parts[1], config)
		if err == nil && validationError < best {
			best = validationError
			testError, err = percentError(net, e.parts[2], config)
		}
		if err != nil {
			return 0, err
		}
		if validationError > 1.05*best || sum/strip < 1.0001*least {
			break
		}
	}
	return testError, trainer.Err()
}

// percentError is 100 times the mean squared error over rows and outputs.
func percentError(net *network.Network[float32], data *network.Data[float32], config rprop.Config) (float64, error) {
	objective, err := rprop.NewObjective(net, data, config)
	if err != nil {
		return 0, err
	}
	halfSquares, err := objective.Loss(context.Background())
	return 200 * halfSquares / float64(data.Rows()*data.Outputs()), err
}
