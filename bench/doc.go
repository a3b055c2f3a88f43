// Package bench holds the benchmarks behind docs/performance.md. The script run,
// beside it, runs them together with the peers.
package bench
