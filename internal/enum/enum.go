// Package enum spells the values of enumerations, and reads them back.
package enum

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrSetting is wrapped by the error for an unknown name. Package network exports it.
var ErrSetting = errors.New("invalid setting")

// Names has the name of each value, from zero on.
type Names[E ~int] []string

// Has reports whether e has a name.
func (n Names[E]) Has(e E) bool { return e >= 0 && int(e) < len(n) }

// Of returns the name of e, or its number if it has none.
func (n Names[E]) Of(e E) string {
	if !n.Has(e) {
		return fmt.Sprintf("unknown(%d)", int(e))
	}
	return n[e]
}

// Parse sets e from its name, in any case. An error calls the enumeration by its kind.
func (n Names[E]) Parse(e *E, kind string, name []byte) error {
	i := slices.Index(n, strings.ToLower(string(name)))
	if i < 0 {
		return fmt.Errorf("%w: unknown %s %q: choose from %s", ErrSetting, kind, name, strings.Join(n, ", "))
	}
	*e = E(i)
	return nil
}
