// Package rprop trains feed-forward networks by resilient backpropagation, on
// assembly kernels and all cores, without cgo.
//
// There are three ways in:
//
//   - [Fit] and [FitClasses] take slices and return a [Model]. They scale the
//     data, choose a network and know when to stop.
//   - A [Trainer] runs epochs on a network of your own, from package network.
//   - An [Optimizer] takes RPROP steps along any gradient that you compute.
//
// A zero option means its default. Bad input gives an error that wraps
// [ErrShape], [ErrNotFinite] or [ErrSetting], and the caller's data is never
// written to.
//
// One seed and one data set give the same bits with any number of workers, and
// on AVX-512, AVX2 and NEON alike.
package rprop

//go:generate go run ./internal/asmgen
