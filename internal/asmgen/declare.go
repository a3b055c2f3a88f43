package main

import (
	"fmt"
	"go/format"
	"strings"
)

// declarations is the Go file that declares a package's assembly functions,
// gathers them into a table for each target, and chooses among those tables.
type declarations struct {
	pkg, table  string
	cases, text strings.Builder
}

func newDeclarations(pkg, table string) *declarations { return &declarations{pkg: pkg, table: table} }

// fromKernel spells a name of package kernel.
func (d *declarations) fromKernel(name string) string {
	if d.pkg == "kernel" {
		return name
	}
	return "kernel." + name
}

func (d *declarations) add(t target, routines []routine) {
	table, constructor := fmt.Sprintf("%s[%s]", d.table, t.goType), strings.ToLower(t.name)+t.suffix
	fmt.Fprintf(&d.cases, "if r, ok := any(&table).(**%s); ok && path == %s {\n*r = %s()\n}\n", table, d.fromKernel(t.name), constructor)
	fmt.Fprintf(&d.text, "\nfunc %s() *%s {\nr := new(%[2]s)\n", constructor, table)
	for _, r := range routines {
		fmt.Fprintf(&d.text, "r.%s = %s\n", r.slot, t.symbol(r))
		if r.slot == "product" && t.fitsLongEpilogues() {
			d.text.WriteString("r.longEpilogues = true\n")
		}
		if r.roomBytes > 0 {
			fmt.Fprintf(&d.text, "r.%sRoom = %d\n", r.slot, r.roomBytes)
		}
	}
	d.text.WriteString("return r\n}\n")
	for _, r := range routines {
		fmt.Fprintf(&d.text, "\n//go:noescape\n%s\n", t.declaration(r))
	}
}

// source returns the file, for the builds that meet the constraint.
func (d *declarations) source(constraint string) string {
	var b strings.Builder
	b.WriteString(fileHeader(constraint) + "package " + d.pkg + "\n")
	if strings.Contains(d.text.String(), "unsafe.") {
		b.WriteString("import \"unsafe\"\n")
	}
	if d.pkg != "kernel" {
		b.WriteString("import \"github.com/rprop/rprop/kernel\"\n")
	}
	fmt.Fprintf(&b, "\n// %sFor returns the assembly of a path, or nil if this build has none.\n", d.table)
	fmt.Fprintf(&b, "func %sFor[T Float](path %s) (table *%[1]s[T]) {\n%[3]sreturn table\n}\n%s", d.table, d.fromKernel("Path"), &d.cases, &d.text)
	source, err := format.Source([]byte(b.String()))
	if err != nil {
		panic(err)
	}
	return string(source)
}
