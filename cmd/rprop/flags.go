package main

import (
	"encoding"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/kernel"
)

// choice is the value of a flag that takes one of a few names.
type choice[T fmt.Stringer] struct {
	value   *T
	allowed []T
}

func (c choice[T]) names() []string {
	names := make([]string, len(c.allowed))
	for i, v := range c.allowed {
		names[i] = v.String()
	}
	return names
}

func (c choice[T]) Set(name string) error {
	for _, v := range c.allowed {
		if strings.EqualFold(name, v.String()) {
			*c.value = v
			return nil
		}
	}
	return fmt.Errorf("choose from %s", strings.Join(c.names(), ", "))
}

func (c choice[T]) String() string { return (*c.value).String() }
func (c choice[T]) Type() string   { return "NAME" }

// choiceFlag adds a flag whose help, errors and completion list the allowed values.
func choiceFlag[T fmt.Stringer](cmd *cobra.Command, value *T, name, usage string, allowed ...T) {
	c := choice[T]{value, allowed}
	cmd.Flags().Var(c, name, usage+": "+strings.Join(c.names(), ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.names(), cobra.ShellCompDirectiveNoFileComp)))
}

// values lists an enumeration, which ends at the first number without a name.
func values[T interface {
	~int
	fmt.Stringer
}, P interface {
	*T
	encoding.TextUnmarshaler
}]() []T {
	var all []T
	for v := T(0); P(new(T)).UnmarshalText([]byte(v.String())) == nil; v++ {
		all = append(all, v)
	}
	return all
}

// engine holds the flags that say what computes, which train and bench share.
type engine struct {
	workers   int
	kernel    kernel.Path
	precision rprop.Precision
}

func (e *engine) addFlags(cmd *cobra.Command) {
	cmd.Flags().IntVar(&e.workers, "workers", 0, "use at most `N` cores (default all)")
	choiceFlag(cmd, &e.kernel, "kernel", "instruction set", values[kernel.Path]()...)
	choiceFlag(cmd, &e.precision, "precision", "arithmetic", values[rprop.Precision]()...)
}

// check reports what this CPU cannot do, before any data is read or made.
func (e *engine) check() error {
	if e.workers < 0 {
		return fmt.Errorf("--workers is %d, but cannot be negative", e.workers)
	}
	path, err := e.kernel.Resolve()
	if err == nil && e.precision == rprop.BFloat16 {
		err = path.CheckBFloat16()
	}
	return err
}
