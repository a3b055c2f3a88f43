package gonumopt_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/optimize/functions"

	"github.com/rprop/rprop/gonumopt"
)

func ExampleRPROP() {
	beale := functions.Beale{}
	problem := optimize.Problem{Func: beale.Func, Grad: beale.Grad}
	result, err := optimize.Minimize(problem, []float64{1, 1}, nil, &gonumopt.RPROP{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", result.X)
	// Output: [3.00 0.50]
}
