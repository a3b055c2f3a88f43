package kernel

import "github.com/rprop/rprop/internal/enum"

// Float is a precision that the kernels compute in.
type Float interface{ float32 | float64 }

// Activation is the function that a layer applies to its weighted sums z.
type Activation int

// The activations. Stored files use their names, never their numbers.
const (
	Linear    Activation = iota // z
	Sigmoid                     // 1/(1+e^−z)
	Tanh                        // tanh z
	ReLU                        // max(z, 0)
	Softsign                    // z/(1+|z|)
	Softmax                     // e^z/Σe^z, over the layer's units
	LeakyReLU                   // z, or 0.01·z below zero
	ELU                         // z, or e^z−1 below zero
	Softplus                    // ln(1+e^z)
	SiLU                        // z/(1+e^−z)
	GELU                        // ½z·(1+tanh(√(2/π)·(z+0.044715z³)))

	activationCount
)

var activationNames = enum.Names[Activation]{
	"linear", "sigmoid", "tanh", "relu", "softsign", "softmax", "leaky_relu", "elu", "softplus", "silu", "gelu",
}

// Valid reports whether a is one of the named activations.
func (a Activation) Valid() bool { return activationNames.Has(a) }

// NeedsSums reports whether [Set.Backpropagate] takes the slope of a from the
// weighted sums. The others take it from the outputs, which may replace the sums.
func (a Activation) NeedsSums() bool { return a == Softplus || a == SiLU || a == GELU }

func (a Activation) String() string { return activationNames.Of(a) }

// MarshalText returns the activation's name.
func (a Activation) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText sets the activation from its name.
func (a *Activation) UnmarshalText(name []byte) error {
	return activationNames.Parse(a, "activation", name)
}
