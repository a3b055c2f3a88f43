// Quality compares Fit at its defaults with scikit-learn's MLP at its own, on
// thirteen public sets in the folder that RPROP_DATA names. Run it from the
// repository's root; it prints a Markdown table.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
)

type source struct {
	file    string
	options dataset.Options
}

func sources() (all []source) {
	for _, name := range strings.Fields("cancer card diabetes gene glass heart horse soybean thyroid") {
		all = append(all, source{file: "proben1/" + name + "1.dt"})
	}
	return append(all,
		source{"tables/concrete.csv", dataset.Options{Task: dataset.Regression}},
		source{"tables/winequality-red.csv", dataset.Options{Task: dataset.Regression}},
		source{"tables/auto-mpg.data", dataset.Options{Task: dataset.Regression, Target: []string{"mpg"}, Ignore: []string{"car_name"}}},
		source{file: "tables/adult.data"},
	)
}

// problem is what both sides are given. The peer reads it as JSON.
type problem struct {
	Train, Test dataset.Rows[float64]
	Seeds       int
}

// score is a mean over seeds: of the percentage misclassified or the RMSE, and of the time to fit.
type score struct{ Error, Seconds float64 }

func main() {
	python := flag.String("python", "python3", "a Python that has scikit-learn")
	seeds := flag.Int("seeds", 3, "fits of each set; a set of over 10,000 rows gets one")
	workers := flag.Int("workers", 0, "Fit's workers, or 0 for all cores; the peer has one thread")
	flag.Parse()
	log.SetFlags(0)
	folder := os.Getenv("RPROP_DATA")
	if folder == "" {
		log.Fatal("set RPROP_DATA to the folder that holds proben1 and tables")
	}

	fmt.Println("| Set | Error | MLP's error | Ratio | Seconds | MLP's seconds | Speed-up |\n|---|--:|--:|--:|--:|--:|--:|")
	var logRatio, logSpeedUp float64
	for _, s := range sources() {
		p, err := load(folder, s, *seeds)
		if err != nil {
			log.Fatalf("%s: %v", s.file, err)
		}
		ours, err := p.fit(*workers)
		if err != nil {
			log.Fatalf("%s: %v", s.file, err)
		}
		theirs, err := p.fitPeer(*python)
		if err != nil {
			log.Fatalf("%s: scikit-learn: %v", s.file, err)
		}
		ratio, speedUp := ours.Error/theirs.Error, theirs.Seconds/ours.Seconds
		logRatio, logSpeedUp = logRatio+math.Log(ratio), logSpeedUp+math.Log(speedUp)
		fmt.Printf("| %s | %.3f | %.3f | %.2f | %.3f | %.3f | %.1f |\n",
			strings.TrimSuffix(filepath.Base(s.file), filepath.Ext(s.file)), ours.Error, theirs.Error, ratio, ours.Seconds, theirs.Seconds, speedUp)
	}
	n := float64(len(sources()))
	fmt.Printf("| Geometric mean | | | **%.3f** | | | **%.1f** |\n", math.Exp(logRatio/n), math.Exp(logSpeedUp/n))
}

// load tests on a Proben1 file's own test rows, and on every fifth row of a table.
func load(folder string, s source, seeds int) (*problem, error) {
	file, err := os.Open(filepath.Join(folder, s.file))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	set, err := dataset.Read[float64](dataset.Source{Data: file}, s.options)
	if err != nil {
		return nil, err
	}
	p := &problem{Seeds: seeds}
	if len(set.X) > 10000 {
		p.Seeds = 1
	}
	for r, x := range set.X {
		part := &p.Train
		if parts := set.Summary.Parts; parts == nil && r%5 == 4 || parts != nil && r >= parts[0]+parts[1] {
			part = &p.Test
		}
		if part.X = append(part.X, x); set.Labels != nil {
			part.Labels = append(part.Labels, set.Labels[r])
		} else {
			part.Y = append(part.Y, set.Y[r])
		}
	}
	return p, nil
}

func (p *problem) fit(workers int) (mean score, err error) {
	for seed := range p.Seeds {
		s, err := p.fitOnce(rprop.Options{Seed: uint64(seed), Workers: workers})
		if err != nil {
			return mean, err
		}
		mean.Error += s.Error / float64(p.Seeds)
		mean.Seconds += s.Seconds / float64(p.Seeds)
	}
	return mean, nil
}

func (p *problem) fitOnce(opts rprop.Options) (score, error) {
	if p.Train.Labels == nil {
		model, report, err := rprop.Fit(context.Background(), p.Train.X, p.Train.Y, opts)
		if err != nil {
			return score{}, err
		}
		metrics, err := model.Evaluate(p.Test.X, p.Test.Y)
		return score{metrics.RMSE, report.Elapsed.Seconds()}, err
	}
	model, report, err := rprop.FitClasses(context.Background(), p.Train.X, p.Train.Labels, opts)
	if err != nil {
		return score{}, err
	}
	metrics, err := model.EvaluateClasses(p.Test.X, p.Test.Labels)
	return score{100 * (1 - metrics.Accuracy), report.Elapsed.Seconds()}, err
}

func (p *problem) fitPeer(python string) (s score, err error) {
	input, err := json.Marshal(p)
	if err != nil {
		return s, err
	}
	peer := exec.Command(python, filepath.Join("bench", "peers", "mlp.py"))
	peer.Stdin, peer.Stderr = bytes.NewReader(input), os.Stderr
	output, err := peer.Output()
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(output, &s)
	return s, err
}
