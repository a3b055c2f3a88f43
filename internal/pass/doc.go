// Package pass compiles the passes through a network, forward and back, into
// lists of kernel calls.
//
// A [Layout] describes each layer once: its sources, its activation and where its
// weights lie. Every pass is built from it: [Backprop] and [Team] for training on
// packed [Data], [Forward] for predicting a panel of rows, [Slopes] for derivatives
// by the inputs, and [NewRowPass] for a single row. All give a row the same bits.
//
// Package network checks what users give it; this package trusts its callers.
package pass

import "github.com/rprop/rprop/kernel"

// Float is a precision that a pass computes in.
type Float = kernel.Float

// Private is embedded in a public type to carry a value that only this module can reach.
type Private[V any] struct{ value V }

func (p *Private[V]) private() *V { return &p.value } //nolint:unused // likewise

// Open returns the value that holder carries.
func Open[V any](holder interface{ private() *V }) *V { return holder.private() }

// Span is the range from First up to End.
type Span struct{ First, End int }

func (s Span) empty() bool { return s.First >= s.End }

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
